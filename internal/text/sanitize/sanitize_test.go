package sanitize

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestArgs(t *testing.T) {
	for _, c := range []struct{ in, want string }{
		{"--hf_token=abc", "--hf_token=***"},
		{"--api-key|abc|--lr|3", "--api-key|***|--lr|3"},
		{"--apiKey|abc", "--apiKey|***"},
		{"--password=two words", "--password=***"},
		{"--use_auth_token|--lr|3", "--use_auth_token|--lr|3"},
		{"wandb.api_key=abc|+db.SECRET=abc", "wandb.api_key=***|+db.SECRET=***"},
		{"-c|HF_TOKEN=abc python t.py --token 'a b' --lr 3", "-c|HF_TOKEN=*** python t.py --token *** --lr 3"},
		{`--config={"api_key": "abc", "lr": 3}`, `--config={"api_key": ***, "lr": 3}`},
		{"--db=postgres://me:p@ss@db/x", "--db=postgres://***@db/x"},
		{"s3://AKIA:ab/cd@bucket/x|http://host:8080/a@b", "s3://***@bucket/x|http://host:8080/a@b"},
		{"PGPASSWORD=abc|--authtoken|abc", "PGPASSWORD=***|--authtoken|***"},
		{"-c|t.py --token \\\n abc --key = abc", "-c|t.py --token \\  *** --key = ***"},
		{`-c|t.py --cfg "{\"token\": \"abc\"}"`, `-c|t.py --cfg "{\"token\": ***}"`},
		{"['t.py', '--token', 'abc', '--use_key', '--lr'] exits", "['t.py', '--token', ***, '--use_key', '--lr'] exits"},
		{"https://example.org/x?token=abc", "https://example.org/x?token=***"},
		{"hf_abcdefghijklmnopqrstuvwxyz|--k=sk-proj-abc123def456", "hf_***|--k=sk-***"},
		{"--tokenizer|gpt2|--max_tokens=9|--monkey|x", "--tokenizer|gpt2|--max_tokens=9|--monkey|x"},
		{"hf_datasets|task-classification-large", "hf_datasets|task-classification-large"},
		{"\x1b[2J\u009b訓練\u202e\xff\n", `\x1b[2J\x9b訓練\u202e? `},
	} {
		if got := strings.Join(Args(strings.Split(c.in, "|")), "|"); got != c.want {
			t.Errorf("Args(%q) = %q, want %q", c.in, got, c.want)
		}
	}
}

func TestMaskingTwiceChangesNothing(t *testing.T) {
	once := Args([]string{"--token", "abc", "--key=abc", "a://b:c@d", "hf_abcdefghijklmnopq"})
	if twice := Args(once); !slices.Equal(once, twice) {
		t.Errorf("%q became %q", once, twice)
	}
}

func TestClipKeepsCharactersWhole(t *testing.T) {
	if got := Clip("訓練訓練", 8); got != "訓..." {
		t.Errorf("got %q", got)
	}
}

func isText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, isTerminalControl)
}

func FuzzMasking(f *testing.F) {
	f.Add("--token \x1b]0;x\a\xc2")
	for _, form := range slices.Concat(secretForms, ordinaryForms) {
		f.Add(strings.ReplaceAll(form, "§", sampleKeys[0]))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if once := Line(text); !isText(once) || Line(once) != once {
			t.Errorf("Line(%q) = %q, and then %q", text, once, Line(once))
		}
		once := Args(strings.Split(text, " "))
		if twice := Args(once); !isText(strings.Join(once, " ")) || !slices.Equal(once, twice) {
			t.Errorf("Args(%q) = %q, and then %q", text, once, twice)
		}
		name, value, _ := strings.Cut(text, "=")
		if once := Variable(name, value); !isText(once) || Variable(name, once) != once {
			t.Errorf("Variable(%q, %q) = %q, and then %q", name, value, once, Variable(name, once))
		}
	})
}

func BenchmarkArgs(b *testing.B) {
	args := strings.Fields("python -u train.py --model meta-llama/Llama-3.1-8B --data /data/c4/en --lr 3e-4 --batch_size 32 --max_tokens 4096 --bf16")
	for b.Loop() {
		Args(args)
	}
}

func BenchmarkLine(b *testing.B) {
	for b.Loop() {
		Line("[rank3]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 3 has a total capacity of 79.11 GiB")
	}
}
