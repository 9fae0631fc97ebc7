<!-- Press and hold: a pad 10 mm below the tool, on a 500 N/m spring with 25 mm of travel. -->
<mujoco model="press">
  <worldbody>
    <geom name="table" type="plane" pos="0 0 -0.06" size="0.3 0.3 0.01" friction="0.4"/>
    <body name="pad" pos="0 0 -0.02" gravcomp="1">
      <joint type="slide" axis="0 0 1" stiffness="500" damping="5" range="-0.025 0.005"/>
      <geom type="cylinder" size="0.06 0.005" mass="0.05" friction="0.6"/>
    </body>
  </worldbody>
</mujoco>
