package sanitize

import (
	"slices"
	"strings"
	"testing"
	"unicode"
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

func FuzzLine(f *testing.F) {
	f.Add("--token \x1b]0;x\a\xc2")
	f.Fuzz(func(t *testing.T, text string) {
		if got := Line(text); !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("Line(%q) = %q", text, got)
		}
	})
}
