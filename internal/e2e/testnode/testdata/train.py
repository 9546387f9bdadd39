"""A real, slow DDP loop on the CPU. Each rank writes its pid to <rank>.pid in the working folder.

With no argument it expects a launcher; `spawn N` and `lightning N` start N ranks themselves.
SIGUSR1 makes a rank raise the error that a full GPU raises. A file named finish ends the training.
"""
import contextlib
import os
import signal
import socket
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

STEPS = 3600  # half an hour: longer than a test on a busy machine, yet it ends if its test is killed


def report():
    with contextlib.suppress(OSError):  # in a container, this is how a GPU process is known
        os.open("/dev/nvidiactl", os.O_RDONLY)
    draft = Path(f"{dist.get_rank()}.draft")
    draft.write_text(str(os.getpid()))
    draft.replace(draft.with_suffix(".pid"))


def run_out_of_memory(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 9.50 GiB.")


def train(rank=-1, world=-1, address="env://"):
    signal.signal(signal.SIGUSR1, run_out_of_memory)
    dist.init_process_group("gloo", init_method=address, rank=rank, world_size=world)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8))
    report()
    for _ in range(STEPS):
        model(torch.randn(4, 8)).sum().backward()
        time.sleep(0.5)
        finish = torch.tensor(int(Path("finish").exists()))
        dist.all_reduce(finish)
        if finish:
            break
    dist.destroy_process_group()


def lightning(ranks):
    import lightning as L

    class Model(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(8, 8)

        def on_train_start(self):
            report()

        def training_step(self, batch):
            time.sleep(0.5)
            return self.layer(batch).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.01)

    L.Trainer(accelerator="cpu", devices=ranks, strategy="ddp", max_steps=STEPS, barebones=True).fit(
        Model(), torch.utils.data.DataLoader(torch.randn(64, 8)))


if __name__ == "__main__":
    if sys.argv[1:2] == ["spawn"]:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        torch.multiprocessing.spawn(train, (int(sys.argv[2]), f"tcp://127.0.0.1:{port}"), int(sys.argv[2]))
    elif sys.argv[1:2] == ["lightning"]:
        lightning(int(sys.argv[2]))
    else:
        train()
