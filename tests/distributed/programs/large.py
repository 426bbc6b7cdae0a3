"""Each kind of message, longer than MPI can count. It takes two ranks, and must be first to join.

The limit is made small, and MPI is made to refuse more, as Open MPI does from 2 GiB on. With
OARS_LARGE_MESSAGES=1 the sizes are the real ones, and a rank takes up to 12 GB.
"""

import os

import numpy as np
import paddle
import paddle.distributed as dist
from mpi4py import MPI

from _oars.communication import channel

IS_REAL = bool(os.environ.get("OARS_LARGE_MESSAGES"))
LIMIT = 2**31 if IS_REAL else 2**20
LENGTH = LIMIT + 4098


def counts(message):
    """Of a buffer, or of a list that starts with one and may have counts and displacements."""
    if isinstance(message, np.ndarray):
        return [message.size]
    if not isinstance(message, list):
        return []
    return [n for each in message[1:] if not isinstance(each, MPI.Datatype) for n in np.ravel(each)]


def strictly(name):
    def call(comm, *args):
        assert all(n <= LIMIT for each in args for n in counts(each)), f"{name} counts too far"
        return getattr(MPI.Intracomm, name)(comm, *args)

    return call


if not IS_REAL:
    names = [name for name in dir(MPI.Intracomm) if name[0] == "I" and name[:3] != "Is_"]
    Strict = type("Strict", (MPI.Intracomm,), {name: strictly(name) for name in names})
    # Its other ways to make a communicator keep the class.
    Strict.Create_group = lambda *args: Strict(MPI.Intracomm.Create_group(*args))
    MPI.COMM_WORLD, channel._MAX_COUNT = Strict(MPI.COMM_WORLD), LIMIT // 2

dist.init_parallel_env()
rank = dist.get_rank()
assert IS_REAL or type(dist.get_group().channel.comm) is Strict


def marked(value, length=LENGTH):
    """Zeros, which take no memory until they are copied, with marks from end to end."""
    array = np.zeros(length, np.uint8)
    array[::-65537] = value
    return paddle.from_numpy(array)


def check(x, value):
    array = x if isinstance(x, np.ndarray) else np.from_dlpack(x)
    marks = array[::-65537]
    assert array.size == LENGTH and (marks == value).all()
    assert np.count_nonzero(array) == len(marks)


def one_way(value, sender=0):
    return marked(value, LENGTH if rank == sender else 1)


def broadcast_and_reduce():
    dist.broadcast(x := marked(rank + 1), 1)
    check(x, 2)
    dist.all_reduce(x)
    check(x, 4)


def send():
    x = marked(rank + 1)
    dist.recv(x, 0) if rank else dist.send(x, 1)
    check(x, 1)


def gather():
    dist.gather(one_way(3), found := [], 1)
    if rank:
        check(found[0], 3)


def all_gather():
    """The second rank's part lies beyond the limit."""
    dist.all_gather(found := [], one_way(4))
    check(found[0], 4)
    assert found[1].tolist() == [4]


def alltoall():
    dist.alltoall(found := [], [marked(5, 1), one_way(6)])
    if rank:
        check(found[0], 6)


def scatter():
    dist.scatter(x := one_way(0, 1), [marked(7, 1), marked(7)], 0)
    if rank:
        check(x, 7)


def objects():
    found = [np.from_dlpack(one_way(8))]
    dist.recv_object_list(found, 0) if rank else dist.send_object_list(found, 1)
    check(found[0], 8)
    dist.broadcast_object_list(found := [np.from_dlpack(one_way(9))], 0)
    check(found[0], 9)


def rpc():
    dist.rpc.init_rpc(f"{rank}")
    if rank == 0:
        assert dist.rpc.rpc_sync("1", len, (bytes(LENGTH),)) == LENGTH
    dist.rpc.shutdown()


for case in (broadcast_and_reduce, send, gather, all_gather, alltoall, scatter, objects, rpc):
    case()
