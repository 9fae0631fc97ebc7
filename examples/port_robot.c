/* A robot on a local device port. Replace the marked lines with calls to your vendor's library.
 *
 *     cc -O2 -I"$(python -m a2hapd.devices.port)" examples/port_robot.c -o port_robot
 *     ./port_robot /dev/shm/robot
 *     a2hapd teleoperator --device port:/dev/shm/robot ...
 */
#include "a2hapd_port.h"

#include <stdio.h>

#define TABLE_Z_M (-0.01)
#define TABLE_N_M 1000.0

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s PORT\n", argv[0]);
        return 2;
    }
    a2hapd_port port;
    a2hapd_command pose, target;
    memset(&pose, 0, sizeof pose);
    a2hapd_robot_open(&port, argv[1]);

    for (unsigned cycle = 0; !port.problem; cycle++) {
        /* Yours: read the pose and the force sensor. Here, a table pushes the tool up. */
        double depth_m = TABLE_Z_M - pose.position_m[2];
        double force_n[3] = {0, 0, depth_m > 0 ? TABLE_N_M * depth_m : 0};

        int live = a2hapd_robot_exchange(&port, &pose, force_n, &target); /* stands still unless live */

        /* Yours: give the target to the robot's controller, and wait for its next cycle. */
        pose = target;
        const struct timespec period = {0, 1000000};
        nanosleep(&period, NULL);

        if (cycle % 100 == 0) {
            printf("%s z_m %.6f\n", live ? "live" : "holding", pose.position_m[2]);
            fflush(stdout);
        }
    }
    fprintf(stderr, "error: %s: %s\n", argv[1], port.problem);
    a2hapd_close(&port);
    return 1;
}
