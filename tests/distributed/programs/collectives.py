"""Each call, checked in every rank. It takes any number of ranks."""

import os
import time

import numpy as np
import paddle
import paddle.distributed as dist
import pytest

dist.init_parallel_env()
rank, size = dist.get_rank(), dist.get_world_size()
ranks, last = range(size), size - 1
assert (os.environ["PADDLE_TRAINER_ID"], os.environ["PADDLE_TRAINERS_NUM"]) == (
    f"{rank}",
    f"{size}",
)
assert (dist.ParallelEnv().rank, dist.is_initialized()) == (rank, size > 1)


def full(value, shape=(2,), dtype="float32"):
    return paddle.full(shape, value, dtype)


for dtype in "bool uint8 int8 int32 int64 float16 bfloat16 float32 float64 complex64".split():  # noqa: SIM905
    stack = paddle.stack([full(each + 1, [3], dtype) for each in ranks])
    wanted = {"SUM": stack.sum(0), "PROD": stack.prod(0)}
    if dtype not in ("bool", "complex64"):
        mean = stack.sum(0) // size if "int" in dtype else stack.mean(0)
        wanted |= {"MAX": stack.max(0), "MIN": stack.min(0), "AVG": mean}
    for op, want in wanted.items():
        dist.all_reduce(x := stack[rank].clone(), getattr(dist.ReduceOp, op))
        np.testing.assert_allclose(
            x.astype("complex64"), want.astype(dtype).astype("complex64"), 1e-6
        )

for shape in [(), (0, 2), (700_001,)]:
    dist.all_reduce(x := full(1, shape), sync_op=False).wait()
    assert x.shape == list(shape) and (x == size).all()
    dist.broadcast(x := full(rank, shape, "bfloat16"), last)
    assert (x == last).all()

for holder in ranks:
    dist.all_reduce(x := full(np.nan if rank == holder else rank, []), dist.ReduceOp.MAX)
    assert x.isnan()

grid = full(1, [2, 3])
dist.all_reduce(grid[:, 1])
assert grid.tolist() == [[1, size, 1]] * 2

dist.reduce(x := full(2), last)
assert x[0] == (2 * size if rank == last else 2)
dist.reduce_scatter(x, [full(each + rank) for each in ranks])
assert x[0] == size * rank + sum(ranks)
dist.scatter(x, [full(10 * each) for each in ranks] if rank == last else None, last)
assert x[0] == 10 * rank

dist.all_gather(found := [], full(rank, [rank]))
assert [each.tolist() for each in found] == [[each] * each for each in ranks]
dist.all_gather(found := [full(-1) for _ in ranks], full(rank))
assert [each[0] for each in found] == list(ranks)
dist.gather(full(rank), found := [], last)
assert [each[0] for each in found] == (list(ranks) if rank == last else [])
dist.alltoall(found := [], [full(10 * rank + each) for each in ranks])
assert [each[0] for each in found] == [10 * each + rank for each in ranks]
dist.alltoall_single(x := full(0, [size]), paddle.arange(size, dtype="float32") + 10 * rank)
assert x.tolist() == [10 * each + rank for each in ranks]

for found in ([], [None] * size):
    dist.all_gather_object(found, {"名": rank})
    assert found == [{"名": each} for each in ranks]
dist.broadcast_object_list(found := [rank, "x"], last)
assert found == [last, "x"]
dist.scatter_object_list(found, [f"{rank} to {each}" for each in ranks])
assert found == [f"0 to {rank}"]

ends = dist.new_group({0, last})
assert ends.is_member() == (rank in (0, last))
dist.broadcast(x := full(rank), last, ends)
dist.all_reduce(x, group=ends)
dist.barrier(ends)
assert x[0] == (last * len(ends.ranks) if ends.is_member() else rank)

dist.stream.all_gather(x := full(-1, [2 * size]), full(rank, [2]))
assert x.tolist() == [each for each in ranks for _ in range(2)]
dist.stream.reduce_scatter(share := full(-1, [2]), x)
assert share.tolist() == [rank * size] * 2

dist.save_state_dict({"same": full(7), f"own {rank}": full(rank)}, "checkpoint")
dist.load_state_dict(state := {"same": full(0), f"own {last}": full(-1)}, "checkpoint")
assert [each[0] for each in state.values()] == [7, last]

if size > 1:
    after, before = (rank + 1) % size, (rank - 1) % size
    tasks = dist.isend(full(rank, [300_000]), after), dist.irecv(x := full(-1, [300_000]), before)
    assert all(task.wait() for task in tasks) and (x == before).all()
    calls = dist.P2POp(dist.irecv, x := full(-1), after), dist.P2POp(dist.isend, full(rank), before)
    assert all(task.wait() for task in dist.batch_isend_irecv(calls)) and x[0] == after
    if rank == 0:
        dist.send_object_list([{"名": 1}, None], last)
    elif rank == last:
        dist.recv_object_list(found := [None, None], src_in_group=0)
        assert found == [{"名": 1}, None]
    task = dist.irecv(x := full(-1), before)  # it must not take a collective's message
    dist.all_gather_object([], rank)
    dist.send(full(rank), after)
    assert task.wait() and x[0] == before
    dist.shutdown_process_group()
    if ends.is_member():
        with pytest.raises(RuntimeError, match="barrier: the group is shut down"):
            dist.barrier(ends)
    dist.restart_process_group()
    dist.barrier(ends)
    for other in (full(0, [2], "int32"), full(0, [1]), full(0, [3])):
        if rank == 0:
            dist.send(full(7), 1)
        elif rank == 1:
            with pytest.raises(ValueError, match="what rank 0 sent is no"):
                dist.recv(other, 0)
    with pytest.raises(ValueError, match=r"rank 0 calls all_reduce\(float32\[1\].*rank 1 calls"):
        dist.all_reduce(full(0, [1 + rank]))
    with pytest.raises(ValueError, match="barrier"):
        dist.all_reduce(full(0)) if rank else dist.barrier()

dist.gloo_init_parallel_env(rank, size, "127.0.0.1:0")
dist.gloo_barrier()
dist.gloo_release()
util = dist.fleet.util
assert util.all_reduce([rank, 1], "max").tolist() == [last, 1]
assert sum(util.all_gather(util.get_file_shard(list("abcd"))), []) == list("abcd")  # noqa: RUF017

rpc, following = dist.rpc, f"worker {(rank + 1) % size}"
rpc.init_rpc(f"worker {rank}")
assert [each.rank for each in rpc.get_all_worker_infos()] == list(ranks)
future = rpc.rpc_async(following, paddle.add, (full(1), full(rank)))
dist.barrier()  # calls are served while the main thread is busy
assert future.wait().tolist() == [rank + 1] * 2
called_back = rpc.rpc_sync(following, rpc.rpc_sync, (f"worker {rank}", os.getpid))
assert called_back == os.getpid()
with pytest.raises(RuntimeError, match=f"(?s)failed in {following}.*ZeroDivisionError"):
    rpc.rpc_sync(following, lambda: 1 / 0)
with pytest.raises(TimeoutError, match="has not answered"):
    rpc.rpc_sync(following, time.sleep, (0.5,), timeout=0.01)
rpc.shutdown()

with pytest.raises(ValueError, match=f"rank {size} is not among"):
    dist.broadcast(full(0), size)
dist.barrier()
print(f"rank {rank} is done")
