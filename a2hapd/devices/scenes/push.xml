<!-- Dynamic object pushing: a loose 0.5 kg box 10 mm toward +x, on a table 10 mm below the tool. -->
<mujoco model="push">
  <default>
    <geom friction="0.4" solref="-10000 -20"/>
  </default>
  <worldbody>
    <geom name="table" type="plane" pos="0 0 -0.015" size="0.3 0.3 0.01"/>
    <body name="box" pos="0.055 0 0.005">
      <freejoint/>
      <geom type="box" size="0.04 0.04 0.02" mass="0.5"/>
    </body>
  </worldbody>
</mujoco>
