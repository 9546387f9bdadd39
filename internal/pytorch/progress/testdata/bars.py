"""Prints real bars of the kind that is named, and leaves in the midst of them."""
import os
import sys

from tqdm import tqdm


def leave():
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def nested():
    for _ in tqdm(range(5), desc="Tokenizing", mininterval=0):
        pass
    for epoch in tqdm(range(10), desc="Epochs", mininterval=0):
        steps = tqdm(range(6), leave=False, mininterval=0, miniters=1)
        for step in steps:
            steps.set_postfix(loss=0.125)
            if (epoch, step) == (2, 4):
                leave()
        for _ in tqdm(range(3), desc="Validating", leave=False, mininterval=0):
            pass


def lightning():
    import lightning as L
    import torch
    from lightning.pytorch.callbacks import TQDMProgressBar

    class Model(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch):
            self.log("train_loss", 0.125, prog_bar=True)
            return self.layer(batch).sum()

        def validation_step(self, batch, index):
            self.log("val_loss", 9.0, prog_bar=True)
            if (self.current_epoch, index) == (2, 2):
                leave()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    trainer = L.Trainer(max_epochs=10, accelerator="cpu", logger=False, enable_checkpointing=False, callbacks=[TQDMProgressBar()])
    trainer.fit(Model(), *(torch.utils.data.DataLoader(torch.ones(size, 1)) for size in (6, 3)))


{"nested": nested, "lightning": lightning}[sys.argv[1]]()
