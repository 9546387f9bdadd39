"""A real, slow DDP loop on the CPU. Each rank writes its pid to <rank>.pid in the working folder.

With no argument it expects a launcher; `spawn N` and `lightning N` start N ranks themselves.
`hang` and `straggle` expect a launcher too, and give rank 1 that fault. `race N` forks N ranks that never pause, and
adds a byte to the file named steps for each step.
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


class Images(torch.utils.data.Dataset):
    def __init__(self, stuck_from):
        self.stuck_from = stuck_from
        self.rank_pid = os.getpid()

    def __len__(self):
        return 10 * STEPS

    def __getitem__(self, index):
        if index >= self.stuck_from:
            self.read_from_dead_mount()
        return torch.randn(8)

    def read_from_dead_mount(self):
        while os.getppid() == self.rank_pid: time.sleep(0.5)  # on one line, which so stands still


def augment():
    time.sleep(0.15)


def train_with_fault(fault):
    dist.init_process_group("gloo")
    is_faulty = dist.get_rank() == 1
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8))
    images = Images(stuck_from=5 if is_faulty and fault == "hang" else float("inf"))
    report()
    for batch in torch.utils.data.DataLoader(images, num_workers=1):
        time.sleep(0.1)
        if is_faulty and fault == "straggle":
            augment()
        model(batch).sum().backward()


def race(rank, world):
    dist.init_process_group("gloo", init_method=Path("store").absolute().as_uri(), rank=rank, world_size=world)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.TransformerEncoderLayer(32, 2, 64))
    report()
    with open("steps" if rank == 0 else os.devnull, "ab", buffering=0) as steps:
        for _ in range(100 * STEPS):
            model(torch.randn(16, 4, 32)).sum().backward()
            steps.write(b".")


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
    elif sys.argv[1:2] in (["hang"], ["straggle"]):
        train_with_fault(sys.argv[1])
    elif sys.argv[1:2] == ["race"]:
        torch.multiprocessing.start_processes(race, (int(sys.argv[2]),), int(sys.argv[2]), start_method="fork")
    else:
        train()
