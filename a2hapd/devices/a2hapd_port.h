/* A client of a2hapd's local device port, for C99 or C++ on Linux. Include it; there is nothing to link.
 *
 * Call an exchange function once in each cycle of your servo loop, at least every 10 ms, from one thread.
 * It never blocks or allocates. Either side may start first, and either may restart.
 *
 * Units are SI. Force is the force on the robot's tool from the environment, and the hand is shown it
 * unchanged. With -std=c99 or -std=c11, include this file first or define _POSIX_C_SOURCE as 200809L.
 */
#ifndef A2HAPD_PORT_H
#define A2HAPD_PORT_H

#if defined(__STRICT_ANSI__) && !defined(_POSIX_C_SOURCE)
#define _POSIX_C_SOURCE 200809L
#endif

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define A2HAPD_PORT_VERSION 1
#define A2HAPD_WATCHDOG_NS 15000000

typedef struct {
    double position_m[3];
    double velocity_m_s[3];
    double orientation[4]; /* unit quaternion w, x, y, z; all zero for none */
    double gripper_m;
    double buttons; /* a bit mask, as a whole number */
} a2hapd_command;

/* The checksum exposes a read that overlaps a write, on any processor, with no lock or barrier. */
typedef struct {
    int64_t time_ns; /* CLOCK_MONOTONIC */
    a2hapd_command command;
    double force_n[3];
    double max_force_n, max_slew_n_per_ms;
    uint32_t checksum; /* CRC-32 of the fields above */
} a2hapd_message_;

typedef struct {
    const char *problem; /* why the file at the path cannot be used, or NULL; the rest is private */
    char path[4096];
    uint32_t side;
    int descriptor;
    ino_t inode;
    unsigned char *memory;
    int64_t expires_ns, next_attach_ns;
    a2hapd_message_ sent, received;
    a2hapd_command held;
    int has_held;
} a2hapd_port;

/* Each returns 0, also if the daemon has not made the port yet, or -1 with the reason in port->problem.
 * The daemon keeps its force within the limits that a handle declares here. */
static inline int a2hapd_operator_open(a2hapd_port *port, const char *path, double max_force_n,
                                       double max_slew_n_per_ms);
static inline int a2hapd_robot_open(a2hapd_port *port, const char *path);

/* Reports the handle's motion and fills the force to push on the hand.
 * Returns 1, or 0 without a daemon: then the force is zero. */
static inline int a2hapd_operator_exchange(a2hapd_port *port, const a2hapd_command *motion, double force_n[3]);

/* Reports the tool's pose and the force on it, and fills the target to follow.
 * Returns 1, or 0 without a daemon: then the target stands still, at the last one or else at the first pose. */
static inline int a2hapd_robot_exchange(a2hapd_port *port, const a2hapd_command *pose, const double force_n[3],
                                        a2hapd_command *target);

static inline void a2hapd_close(a2hapd_port *port);

/* The implementation. */

enum { A2HAPD_OPERATOR_ = 1, A2HAPD_ROBOT_ = 2 };
enum { A2HAPD_TO_DAEMON_ = 64, A2HAPD_TO_CLIENT_ = 256, A2HAPD_SIZE_ = 448 }; /* byte offsets */
enum { A2HAPD_READ_ATTEMPTS_ = 3, A2HAPD_ATTACH_INTERVAL_NS_ = 50000000 };

static inline int64_t a2hapd_now_ns_(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline uint32_t a2hapd_checksum_(const a2hapd_message_ *message) {
    uint32_t crc = 0xFFFFFFFFu;
    for (size_t i = 0; i < offsetof(a2hapd_message_, checksum); i++) {
        crc ^= ((const unsigned char *)message)[i];
        for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (0xEDB88320u & (0u - (crc & 1u)));
    }
    return ~crc;
}

/* Volatile, so that the compiler touches the shared bytes exactly once. */
static inline void a2hapd_copy_(volatile void *to, const volatile void *from) {
    for (size_t i = 0; i < offsetof(a2hapd_message_, checksum) + sizeof(uint32_t); i++)
        ((volatile unsigned char *)to)[i] = ((const volatile unsigned char *)from)[i];
}

static inline void a2hapd_send_(a2hapd_port *port, int64_t time_ns) {
    port->sent.time_ns = time_ns;
    port->sent.checksum = a2hapd_checksum_(&port->sent);
    a2hapd_copy_(port->memory + A2HAPD_TO_DAEMON_, &port->sent);
}

static inline void a2hapd_receive_(a2hapd_port *port) {
    for (int attempt = 0; attempt < A2HAPD_READ_ATTEMPTS_; attempt++) {
        a2hapd_message_ message;
        a2hapd_copy_(&message, port->memory + A2HAPD_TO_CLIENT_);
        if (message.time_ns == port->received.time_ns && message.checksum == port->received.checksum) return;
        if (message.checksum != a2hapd_checksum_(&message)) continue;
        port->received = message;
        /* A time in the future was left in the file before a reboot. */
        port->expires_ns = message.time_ns <= a2hapd_now_ns_() ? message.time_ns + A2HAPD_WATCHDOG_NS : 0;
        return;
    }
}

static inline int a2hapd_folder_is_open_to_all_(const a2hapd_port *port) {
    char folder[sizeof port->path + 1];
    struct stat status;
    strcpy(folder, port->path);
    char *slash = strrchr(folder, '/');
    strcpy(slash ? slash + 1 : folder, ".");
    return stat(folder, &status) != 0 || (status.st_mode & S_IWOTH);
}

static inline const char *a2hapd_claim_(const a2hapd_port *port, int descriptor, const struct stat *status) {
    struct { char magic[8]; uint32_t version, side; } header;
    if (status->st_uid != geteuid() && a2hapd_folder_is_open_to_all_(port))
        return "another user made this port in a folder open to all";
    if (pread(descriptor, &header, sizeof header, 0) != sizeof header || memcmp(header.magic, "a2hapdIO", 8))
        return "this file is not a device port";
    if (header.version != A2HAPD_PORT_VERSION) return "this port has another layout version";
    if (status->st_size != A2HAPD_SIZE_) return "this file is not a device port";
    if (header.side != port->side)
        return header.side == A2HAPD_ROBOT_ ? "this port is for a robot" : "this port is for an operator device";
    return flock(descriptor, LOCK_EX | LOCK_NB) ? "this port already has a client" : NULL;
}

/* Maps the file that is at the path now, if the daemon has made a new one. Returns the problem, if any. */
static inline const char *a2hapd_attach_(a2hapd_port *port) {
    struct stat status;
    int descriptor = open(port->path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0) return errno == ENOENT ? NULL : strerror(errno);
    const char *problem = NULL;
    if (fstat(descriptor, &status) == 0 && status.st_ino != port->inode && status.st_size > 0 &&
        !(problem = a2hapd_claim_(port, descriptor, &status))) {
        void *memory = mmap(NULL, A2HAPD_SIZE_, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        if (memory != MAP_FAILED) {
            a2hapd_close(port);
            port->memory = (unsigned char *)memory;
            port->descriptor = descriptor;
            port->inode = status.st_ino;
            return NULL;
        }
        problem = strerror(errno);
    }
    close(descriptor);
    return problem;
}

static inline int a2hapd_open_(a2hapd_port *port, const char *path, uint32_t side, const char *problem) {
    memset(port, 0, sizeof *port);
    port->side = side;
    if (strlen(path) >= sizeof port->path) problem = "the port's path is too long";
    if (!problem) strcpy(port->path, path);
    port->problem = problem ? problem : a2hapd_attach_(port);
    return port->problem ? -1 : 0;
}

static inline int a2hapd_exchange_(a2hapd_port *port) {
    int64_t now_ns = a2hapd_now_ns_();
    if (port->path[0] && now_ns >= port->expires_ns && now_ns >= port->next_attach_ns) {
        port->next_attach_ns = now_ns + A2HAPD_ATTACH_INTERVAL_NS_;
        port->problem = a2hapd_attach_(port);
    }
    if (!port->memory) return 0;
    a2hapd_send_(port, now_ns);
    a2hapd_receive_(port);
    return a2hapd_now_ns_() < port->expires_ns;
}

static inline int a2hapd_operator_open(a2hapd_port *port, const char *path, double max_force_n,
                                       double max_slew_n_per_ms) {
    int valid = max_force_n > 0 && max_slew_n_per_ms > 0 && isfinite(max_force_n + max_slew_n_per_ms);
    int result = a2hapd_open_(port, path, A2HAPD_OPERATOR_, valid ? NULL : "the limits must be positive numbers");
    port->sent.max_force_n = max_force_n;
    port->sent.max_slew_n_per_ms = max_slew_n_per_ms;
    return result;
}

static inline int a2hapd_robot_open(a2hapd_port *port, const char *path) {
    return a2hapd_open_(port, path, A2HAPD_ROBOT_, NULL);
}

static inline int a2hapd_operator_exchange(a2hapd_port *port, const a2hapd_command *motion, double force_n[3]) {
    port->sent.command = *motion;
    int live = a2hapd_exchange_(port);
    for (int axis = 0; axis < 3; axis++) force_n[axis] = live ? port->received.force_n[axis] : 0.0;
    return live;
}

static inline int a2hapd_robot_exchange(a2hapd_port *port, const a2hapd_command *pose, const double force_n[3],
                                        a2hapd_command *target) {
    a2hapd_command *held = &port->held;
    port->sent.command = *pose;
    memcpy(port->sent.force_n, force_n, sizeof port->sent.force_n);
    int live = a2hapd_exchange_(port);
    if (live || !port->has_held) {
        *held = live ? port->received.command : *pose;
        held->velocity_m_s[0] = held->velocity_m_s[1] = held->velocity_m_s[2] = held->buttons = 0.0;
        port->has_held = isfinite(held->position_m[0] + held->position_m[1] + held->position_m[2]);
    }
    *target = live ? port->received.command : *held;
    return live;
}

static inline void a2hapd_close(a2hapd_port *port) {
    if (!port->memory) return;
    a2hapd_send_(port, 0); /* sent at time 0: the daemon need not wait for its watchdog */
    munmap(port->memory, A2HAPD_SIZE_);
    close(port->descriptor);
    port->memory = NULL;
    port->inode = 0;
    port->expires_ns = 0;
}

#endif
