<!-- The tool that is added to every scene: a 0.2 kg carriage, pulled by a spring and a damper on each axis. -->
<mujoco model="tool">
  <worldbody>
    <body name="wrist" gravcomp="1">
      <inertial pos="0 0 0" mass="0.199" diaginertia="1e-5 1e-5 1e-5"/>
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="y" type="slide" axis="0 1 0"/>
      <joint name="z" type="slide" axis="0 0 1"/>
      <!-- Light, because the sensor feels its inertia. -->
      <body name="tip" gravcomp="1">
        <!-- With no friction of its own, a contact takes the other surface's. The contact is about
             20 kN/m and lightly damped: with more damping, a sliding tool hops and chatters. -->
        <geom type="sphere" size="0.005" mass="0.001" friction="0 0 0" solref="-10000 -20"/>
        <site name="sensor"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="x" kp="2000" kv="28"/>
    <position joint="y" kp="2000" kv="28"/>
    <position joint="z" kp="2000" kv="28"/>
  </actuator>
  <sensor>
    <force site="sensor"/>
  </sensor>
</mujoco>
