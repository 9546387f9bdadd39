package progress

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

var start = time.Date(2026, 3, 2, 22, 0, 0, 0, time.UTC)

// spell gives "e3/10 s120/500 run 0.25s loss 2.5", less what is unknown.
func spell(progress opt.Value[sample.Progress]) string {
	p := progress.Or(sample.Progress{})
	var text strings.Builder
	for _, part := range []struct {
		format string
		count  opt.Value[int]
	}{{"e%d", p.Epoch}, {"/%d", p.Epochs}, {" s%d", p.Step}, {"/%d", opt.If(p.Steps.Or(0), p.Steps.Known() && p.Step.Known())}} {
		if count, ok := part.count.Get(); ok {
			fmt.Fprintf(&text, part.format, count)
		}
	}
	if p.StepsAreOfRun {
		text.WriteString(" run")
	}
	if seconds, ok := p.SecondsPerStep.Get(); ok {
		fmt.Fprintf(&text, " %.3gs", seconds)
	}
	if loss, ok := p.Loss.Get(); ok {
		fmt.Fprintf(&text, " loss %g", loss)
	}
	return strings.TrimSpace(text.String())
}

const (
	lightningBar = "\rEpoch 3:  30%|███       | 18/60 [00:03<00:08,  4.00it/s, loss=0.125, v_num=3]"
	trainerBar   = "\r 10%|█         | 50/500 [00:10<01:30,  5.00it/s]"
	trainerDict  = "{'loss': 0.5, 'grad_norm': 1.1, 'learning_rate': 5e-05, 'epoch': 1.2}\n"
)

var training = [][2]string{
	{lightningBar, "e3 s18/60 0.25s loss 0.125"},
	{"Epoch 0:   0%|          | 0/60 [00:00<?, ?it/s]", "e0 s0/60"},
	{"Epoch 3/10:  30%|###       | 18/60 [1:00:03<00:08,  1.60s/it, val_loss=0.9, train_loss_step=0.5]", "e3/10 s18/60 1.6s loss 0.5"},
	{"Epoch 3: |          | 18/? [00:03<00:00,  4.00it/s, v_num=0]", "e3 s18 0.25s"},
	{"Epoch 3: 18it [00:03,  4.00it/s, loss=nan]", "e3 s18 0.25s"},
	{"Training:  30% 18/60 [00:03<00:08,  4.00batch/s]", "s18/60 0.25s"},
	{"Steps:   1%|  | 120/15000 [01:00<2:04:00,  2.00it/s, lr=0.0001, step_loss=0.07]", "s120/15000 run 0.5s loss 0.07"},
	{"Epoch 3/9  ━━━━╸━━━━━━━ 18/60 0:00:03 • 0:00:08 4.00it/s v_num: 0.000 train_loss: 0.125", "e3/9 s18/60 0.25s loss 0.125"},
	{lightningBar + "\n\rValidation DataLoader 0:  50%|█████     | 4/8 [00:00<00:00, 40.00it/s]\x1b[A", "e3 s18/60 0.25s loss 0.125"},
	{"Epoch 3:  30%|▎| 18/60 [00:03<00:08,  4.00it/s, loss=0.1", "e3 s18/60 0.25s"},
	{"Epoch 3:  30%|▎| 18/60 [00:03<00:08,  4.0", "e3 s18/60"},
	{"Epoch 3:  30%|▎| 18/60 [00:", "e3 s18/60"},
	{"Epochs:  30%|███ | 3/10 [00:30<01:10, 10.0s/it]\n\r 30%|███ | 18/60 [00:03<00:08,  4.00it/s]\x1b[A", "e3/10 s18/60 0.25s"},
	{"Epoch 4/10:  30%|███ | 3/10 [00:30<01:10, 10.0s/it, loss=2]", "e4/10 loss 2"},
	{"\r 98%|███ | 59/60 [00:03<00:08,  4.00it/s, loss=1]\x1b[A\rTraining:  30%|███ | 3/10 [00:30<01:10, 10.0s/it]", "s59/60 0.25s loss 1"},
	{"Epoch 3/10\n\r100%|███| 60/60 [00:15<00:00,  4.00it/s]\n\r 50%|█ | 4/8 [00:00<00:00, 40.00it/s]", "e3/10 s60/60 0.25s"},
	{trainerBar + trainerDict, "e1 s50/500 run 0.2s loss 0.5"},
	{trainerDict + trainerBar + "\n\r 50%|█████     | 4/8 [00:00<00:00, 40.00it/s]\x1b[A\n{'eval_loss': 0.7, 'epoch': 1.2}", "e1 s50/500 run 0.2s loss 0.5"},
	{"{'loss': '0.5', 'grad_norm': '1.1', 'epoch': '2'}\n" + trainerBar, "e2 s50/500 run 0.2s loss 0.5"},
	{"  Total optimization steps = 500\n" + trainerBar, "s50/500 run 0.2s"},
	{trainerDict, "e1 loss 0.5"},
	{" [2026-03-02 22:10:00] iteration       50/     500 | consumed samples: 6400 | elapsed time per iteration (ms): 9000.0 | " +
		"global batch size:   128 | lm loss: 8.125000E+00 | loss scale: 1.0 |", "s50/500 run 9s loss 8.125"},
	{"iteration 10/ 500 | consumed samples: 960 | elapsed time per iteration (s): 7.25 | lm loss: 1.0E+01 |", "s10/500 run 7.25s loss 10"},
	{`INFO | train_inner | {"epoch": 1, "update": 0.01, "loss": "16.5", "num_updates": "7"}`, "e1 s7 run loss 16.5"},
	{"[titan] 2026-03-02 22:10:00,123 - root - INFO - \x1b[31mstep: 14  \x1b[32mloss:  3.24405  grad_norm: 1.2  tps: 5,000", "s14 run loss 3.24405"},
	{"Train: 3 [  50/1251 (  4%)]  Loss: 6.91 (6.93)  Time: 0.412s, 2485.44/s  (0.5s, 2000/s)  LR: 1e-05", "e3 s50/1251 0.412s loss 6.91"},
	{"03/02 22:10:00 - mmengine - INFO - Epoch(train)  [1][ 50/663]  lr: 1e-3  time: 1.01  data_time: 0.05  loss: 0.76  loss_cls: 0.1",
		"e1 s50/663 1.01s loss 0.76"},
	{"Iter(train) [   50/80000]  lr: 1e-3  time: 0.5  data_time: 0.05  loss: 0.76", "s50/80000 run 0.5s loss 0.76"},
	{"2026-03-02 22:10:00 | INFO | train_inner | epoch 001:    100 / 487 loss=4.655, nll_loss=3.1, ups=2, wpb=3000", "e1 s100/487 0.5s loss 4.655"},
	{"\x1b[K     12/300      3.87G      1.2      0.9      1.1     45    640: 100% ━━━━━━━━━━━━ 8/8 4.0it/s 2.0s", "e12/300 s8/8 0.25s"},
	{"     12/300      3.87G      1.2      0.9      1.1     45    640:  50%|█████     | 4/8 [00:01<00:01,  4.00it/s]", "e12/300 s4/8 0.25s"},
	{"DLL 2026-03-02 22:10:00.123456 - (2, 79) train_loss : 3.5", "e2 s79 loss 3.5"},
	{"DLL 2026-03-02 22:10:00.123456 - epoch  156 | iter   3/35 | loss 3.5 | mel loss 0.6 | took 0.61 s", "e156 s3/35 loss 3.5"},
	{`DLLL {"timestamp": "1", "type": "LOG", "step": [2, 79], "data": {"train_loss": 3.5}}`, "e2 s79 loss 3.5"},
	{"epoch 2/10 step 120/900 loss 2.5\nsaved a sample\n", "e2/10 s120/900 loss 2.5"},
	{"Epoch: [3][120/500]\tTime 0.4 (0.5)\tLoss 2.5000e+00 (2.6)", "e3 s120/500 loss 2.5"},
	{"Epoch: [3]  [ 120/500]  eta: 0:01:00  lr: 0.1  loss: 2.5 (2.6)  max mem: 900", "e3 s120/500 loss 2.5"},
	{"Epoch [3/10], Step [120/500], Loss: 2.5", "e3/10 s120/500 loss 2.5"},
	{"iter 120: loss 2.5, time 130.00ms, mfu 30.00%", "s120 run loss 2.5"},
	{"Train Epoch: 3 [640/60000 (1%)]\tLoss: 2.5", "e3 s640/60000 loss 2.5"},
	{"Training step 5/100", "s5/100 run"},
	{"epoch=3 step=120", "e3 s120"},
	{`{"step":120,"epoch":3,"train/loss":2.5,"val/loss":2.9}`, "e3 s120 loss 2.5"},
	{"Step 1,200 of 10,000, loss: tensor(-2.5, device='cuda:0'), 4.0 it/s", "s1200/10000 run 0.25s loss -2.5"},
	{"step:125/1390 train_time:1234ms step_avg:9.87ms", "s125/1390 run"},
	{"step 100: val loss 2.9, train loss 2.5", "s100 run loss 2.5"},
	{"step 100 loss 2.5\nstep 110 loss nan", "s110 run"},
	{"| epoch   3 |   200/ 2983 batches | lr 20.00 | loss  2.5 | ppl 12.1", "e3 s200/2983 loss 2.5"},
	{"[3,  2000] loss: 2.5", "e3 s2000 loss 2.5"},
	{"[GPU0] Epoch 3 | Batchsize: 32 | Steps: 64", "e3"},
	{"=== Epoch 3 ===\nbatch 120 loss 2.5", "e3 s120 loss 2.5"},
	{"epoch 3 step 120 loss 2.5\nEpoch 3 finished, avg loss 2.4\nEpoch 3 validation loss 9", "e3 s120 loss 2.4"},
	{"epoch 3 step 120 loss 2.5\nEpoch 4/10", "e4/10 loss 2.5"},
	{"epoch 3 step 120 loss 2.5\nepoch 4 step 130 loss 2.4", "e4 s130 run loss 2.4"},
	{"epoch 3 step 120 loss 2.5\nepoch 4 step 10 loss 2.4", "e4 s10 loss 2.4"},
}

var noTraining = []string{
	"Loading checkpoint shards:  50%|█████     | 2/4 [00:03<00:03,  1.60s/it]",
	"model.safetensors:  45%|████▌     | 2.25G/5.00G [00:20<00:25, 110MB/s]",
	"train-00000-of-00001.parquet: 100%|██████████| 120/120 [00:00<00:00, 500kB/s]",
	"Map (num_proc=8):  30%|███       | 3000/10000 [00:01<00:02, 2900.00 examples/s]",
	"Generating train split: 100%|██████████| 100/100 [00:00<00:00, 900.00 examples/s]",
	"Running tokenizer on train dataset:  30%|███       | 3/10 [00:01<00:02,  3.00ba/s]",
	"train: Scanning labels... 128 images: 100%|██████████| 128/128 [00:00<00:00, 900.00it/s]",
	"Sanity Checking DataLoader 0:  50%|█████     | 1/2 [00:00<00:00, 40.00it/s]",
	"Testing DataLoader 0:  50%|█████     | 1/2 [00:00<00:00, 40.00it/s, loss=1]",
	"Predicting: |          | 0/? [00:00<?, ?it/s]",
	"Epoch 3 [val]:  50%|█████     | 4/8 [00:00<00:00, 40.00it/s, loss=1]",
	"Batches:  50%|█████     | 4/8 [00:00<00:00, 40.00it/s]",
	"      Class     Images  Instances      Box(P   R   mAP50  mAP50-95): 100% ━━━━━━━━━━━━ 4/4 5.0it/s 0.8s",
	trainerBar,
	"Epoch 3:  30%|▎| 18/6",
	"Epoch 3:  30%",
	"epochs: 100\nmax_steps=5000\nepoch = 100\nstep: 10\nEpoch: 100\n  Num Epochs = 3",
	"Namespace(epoch=10, step=5, loss=0.5, lr=0.1)",
	"{'epoch': 100, 'batch': 32, 'lr': 0.1}",
	"{'epoch': 100, 'step': 30, 'batch_size': 32}",
	"Step 2/5 : RUN pip install torch",
	"Step 2/5: train the tokenizer",
	"lowest loss 0.3 at epoch 2",
	"wandb: WARNING Step must only increase in log calls. Step 5 < 100; dropping {'loss': 1.0}.",
	"Resuming from epoch 3 step 120",
	"Saved /runs/epoch=3-step=120.ckpt",
	"Test: [10/50]\tTime 0.1\tLoss 2.5",
	"Epoch(val) [1][50/100]  time: 0.1",
	"Validation epoch 3 step 5/20 loss 1.2",
	"step 100: val loss 2.9",
	"validation loss at iteration 100 | lm loss value: 8.1E+00 |",
	"DLL 2026-03-02 22:10:00.123456 - (2, 79) val_loss : 3.5",
	`  File "/home/u/train.py", line 80, in step`,
	"    loss = step(1)",
	"| 0   NVIDIA H100   On | 00000000:18:00.0 Off |   30000MiB /  81559MiB |  97%  Default |",
}

func readAll(text string) string {
	var reader Reader
	reader.Read(text, start)
	return spell(reader.Latest())
}

func TestTrainingIsReadUnderEveryPrefix(t *testing.T) {
	for _, prefix := range []string{"", "[rank0]: ", "[default3]:", " 3: ", "[1,0]<stdout>:"} {
		for _, c := range training {
			text := prefix + strings.ReplaceAll(c[0], "\n", "\n"+prefix)
			if got := readAll(text); got != c[1] {
				t.Errorf("%q gives %q, want %q", text, got, c[1])
			}
		}
	}
}

func TestOtherWorkIsNoProgress(t *testing.T) {
	for _, text := range noTraining {
		var reader Reader
		reader.Read(text, start)
		if reader.Latest().Known() {
			t.Errorf("%q gives %q", text, spell(reader.Latest()))
		}
	}
}

func TestTheSameLinesAgainChangeNothing(t *testing.T) {
	for _, c := range training {
		var reader Reader
		reader.Read(c[0], start)
		first := reader.Latest()
		reader.Read(c[0], start.Add(time.Minute))
		if again := reader.Latest(); again != first {
			t.Errorf("%q gives %q, then %q at %v", c[0], spell(first), spell(again), again.Or(sample.Progress{}).At)
		}
	}
}

func TestTheTimeMovesWithTheCounters(t *testing.T) {
	var reader Reader
	later := start.Add(time.Minute)
	reader.Read("step 1 loss 3\n", start)
	reader.Read("step 2 loss 3\n", later)
	reader.Read("step 2 loss 2\nsaved\n", later.Add(time.Minute))
	if got := reader.Latest().Or(sample.Progress{}).At; !got.Equal(later) {
		t.Errorf("got %v, want %v", got, later)
	}
}

func TestAnEpochWhoseHeadingWasSkippedIsUnknown(t *testing.T) {
	var reader Reader
	reader.Read("Epoch 3\nstep 400/500 loss 3\n", start)
	reader.Read("step 20/500 loss 2\n", start)
	if got := spell(reader.Latest()); got != "s20/500 loss 2" {
		t.Errorf("got %q", got)
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range training {
		f.Add(c[0])
	}
	for _, text := range noTraining {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var reader Reader
		reader.Read(text, start)
		p := reader.Latest().Or(sample.Progress{})
		for _, number := range []float64{p.Loss.Or(0), p.SecondsPerStep.Or(0)} {
			if math.IsNaN(number) || math.IsInf(number, 0) {
				t.Errorf("JSON cannot hold %v", number)
			}
		}
		if min(p.Epoch.Or(0), p.Epochs.Or(0), p.Step.Or(0), p.Steps.Or(0)) < 0 || p.SecondsPerStep.Or(1) <= 0 {
			t.Errorf("got %+v", p)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for name, line := range map[string]string{
		"bar":     lightningBar,
		"words":   "epoch 2/10 step 120/900 loss 2.5\n",
		"chatter": "node7:101:150 [1] NCCL INFO comm 0x55 rank 1 nranks 2 - Init COMPLETE\n",
	} {
		b.Run(name, func(b *testing.B) {
			text := strings.Repeat(line, 100)
			b.SetBytes(int64(len(text)))
			var reader Reader
			for b.Loop() {
				reader.Read(text, start)
			}
		})
	}
}
