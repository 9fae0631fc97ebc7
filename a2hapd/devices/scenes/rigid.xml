<!-- Rigid body interaction: a table 10 mm below the tool, with a fixed block toward +x and a dome toward -x. -->
<mujoco model="rigid">
  <default>
    <geom friction="0.3"/>
  </default>
  <worldbody>
    <geom name="table" type="plane" pos="0 0 -0.015" size="0.3 0.3 0.01"/>
    <geom name="block" type="box" pos="0.065 0 0.005" size="0.03 0.06 0.02"/>
    <geom name="dome" type="sphere" pos="-0.07 0 -0.04" size="0.05"/>
  </worldbody>
</mujoco>
