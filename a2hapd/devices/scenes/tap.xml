<!-- Tapping: a hard table, 10 mm below the tool. -->
<mujoco model="tap">
  <worldbody>
    <geom name="table" type="plane" pos="0 0 -0.015" size="0.3 0.3 0.01" friction="0.2"/>
  </worldbody>
</mujoco>
