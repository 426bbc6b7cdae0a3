import paddle
import paddle.distributed as dist
import pytest


def work(start, fails=False):
    dist.init_parallel_env()
    if fails and dist.get_rank() == 1:
        raise KeyError("the cause")
    dist.all_reduce(total := paddle.to_tensor(start + dist.get_rank()))
    return dist.get_rank(), total.item()


if __name__ == "__main__":
    context = dist.spawn(work, (10,), nprocs=2, join=False)
    assert context.join()
    assert [queue.get() for queue in context.return_queues] == [(0, 21), (1, 21)]
    with pytest.raises(RuntimeError, match=r"(?s)rank 1 failed.*KeyError: 'the cause'"):
        dist.spawn(work, (0, True), nprocs=2)
    print("spawned")
