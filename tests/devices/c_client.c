/* Exposes the header to ctypes, under a clock that the test sets. */
#define _POSIX_C_SOURCE 200809L
#include <time.h>

long long now_ns;
#define clock_gettime(clock, out) ((out)->tv_sec = now_ns / 1000000000, (out)->tv_nsec = now_ns % 1000000000)
#include "a2hapd_port.h"

size_t port_size = sizeof(a2hapd_port);
void *operator_open = a2hapd_operator_open, *robot_open = a2hapd_robot_open, *port_close = a2hapd_close;
void *operator_exchange = a2hapd_operator_exchange, *robot_exchange = a2hapd_robot_exchange;
