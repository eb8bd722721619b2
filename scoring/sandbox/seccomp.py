"""The seccomp filter for participants' code."""

import errno
import socket
from functools import cache
from tempfile import TemporaryFile

from scoring.sandbox.bubblewrap import SandboxUnavailable

# Kernel interfaces that inference does not need, and memory that the resident size of no process counts.
DENIED_SYSCALLS = """
    add_key bpf chroot clone3 fanotify_init fsconfig fsmount fsopen fspick io_uring_enter io_uring_register
    io_uring_setup keyctl lookup_dcookie memfd_create memfd_secret modify_ldt mount mount_setattr move_mount mq_open
    msgget name_to_handle_at open_by_handle_at open_tree perf_event_open pidfd_getfd pivot_root process_vm_readv
    process_vm_writev ptrace quotactl request_key semget setns shmget syslog umount2 unshare userfaultfd vmsplice
"""


@cache
def build_seccomp_filter() -> bytes:
    """Return a BPF program for bubblewrap. A denied call fails with ENOSYS, so that libraries use their fallback."""
    try:
        import pyseccomp  # it loads libseccomp, which only code workers need
    except (ImportError, OSError, RuntimeError) as error:
        raise SandboxUnavailable("Code runs only with a seccomp filter. Install libseccomp (libseccomp2).") from error
    syscall_filter = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for name in DENIED_SYSCALLS.split():
        syscall_filter.add_rule(pyseccomp.ERRNO(errno.ENOSYS), name)
    # Of the higher families, AF_VSOCK reaches the hypervisor from any network namespace.
    is_exotic_family = pyseccomp.Arg(0, pyseccomp.GT, socket.AF_NETLINK)
    syscall_filter.add_rule(pyseccomp.ERRNO(errno.EAFNOSUPPORT), "socket", is_exotic_family)
    with TemporaryFile() as file:
        syscall_filter.export_bpf(file)
        file.seek(0)
        return file.read()
