package sanitize

import (
	"slices"
	"strings"
	"testing"
)

// sampleKeys open nothing. Each stands in turn for § in the forms.
var sampleKeys = []string{"0123456789abcdef0123456789abcdef01234567", "q7ZxK2mW9pLr4TvB8nYc3HdF6"}

// A space parts arguments, and ~ is a space within one.
var secretForms = []string{
	"--wandb_key §", "--wandbkey=§", "--wandb_api §", "--wandb §", "--wandb-api-key §", "--x wandb_v1_§", "WANDB_API_KEY=§",
	"wandb login §", "/opt/bin/wandb login --relogin §", "wandb login --host https://w.example.org §", "--x local-§",
	"--opts WANDB.API_KEY §", "DB.PASSWORD §", "+logger.wandb.key=§", "++hub.token=§", "logger.comet.api_key §",
	"--hf_auth §", "--hf_token §", "--hub_token=§", "--use_auth_token §", "--hftoken §", "--x hf_§", "HUGGING_FACE_HUB_TOKEN=§",
	"huggingface-cli login --token §", "hf auth login --token=§", "swanlab login -k §",
	"OPENAI_API_KEY_2=§", "API_KEY2=§", "TOKEN_1=§", "OPENAI_API_KEY_PROD=§", "--api_keys §,§", "--openaiApiKey §", "--x sk-proj-§",
	"--x sk-ant-api03-§", "ANTHROPIC_AUTH_TOKEN=§", "--x gsk_§", "--x nvapi-§",
	"AWS_SECRET_ACCESS_KEY=§", "AWS_SESSION_TOKEN=§", "AWS_ACCESS_KEY_ID=§", "--x AKIA§", "--s3-secretkey §",
	"aws configure set aws_secret_access_key §", "https://b.example.org/x?X-Amz-Credential=§&X-Amz-Signature=§",
	"--x AIza§", "--x ya29.§", "https://g.example.org/o?X-Goog-Signature=§", "https://g.example.org/v1?key=§",
	"https://a.example.org/c?sv=2024-11-04&sig=§%3D", "--conn AccountName=a;AccountKey=§==;Suffix=b", "--sas §",
	"--gh ghp_§", "--x github_pat_§", "--x glpat-§", "--pat §", "git clone https://oauth2:§@git.example.org/a.git", "https://§@git.example.org/a",
	"--notify https://hooks.slack.com/services/T0/B0/§", "--notify https://discord.com/api/webhooks/12/§", "--x xoxb-12-34-§",
	"https://api.telegram.org/bot12:§/sendMessage", "--webhook_url https://chat.example.org/§",
	"COMET_API_KEY=§", "--comet §", "NEPTUNE_API_TOKEN=§", "--x eyJ§.eyJ§.§", "MLFLOW_TRACKING_PASSWORD=§", "MLFLOW_TRACKING_TOKEN=§",
	"CLEARML_API_SECRET_KEY=§", "CLEARML_API_ACCESS_KEY=§", "KAGGLE_KEY=§", "--jwt §",
	"--storage postgresql://me:§@db/optuna", "redis://:§@cache:6379", "--odbc Uid=me;Pwd=§", "PGPASSWORD=§", "--db-pass §", "--passphrase §",
	"mysql -u me -p§", "redis-cli -a § ping", "sshpass -p § ssh node7", "sshpass -p§ ssh node7", "docker login -u me -p §",
	"curl -u me:§ example.org", "curl --user me:§ example.org", "curl -H Authorization:~Bearer~§", "curl -H Authorization:~Basic~§",
	"curl -H Authorization:~token~§", "curl -H x-api-key:~§", "curl -H PRIVATE-TOKEN:~§", "curl -H Cookie:~id=§",
	`--config {"wandb":{"api_key":"§"},"lr":3}`, `--config {'clientSecret':~'§'}`, "--NotebookApp.token=§", "--credentials §",
	"bash -c export~HF_TOKEN=§~&&~python~t.py", "bash -c wandb~login~§~&&~torchrun~t.py", "bash -c echo~§~|~docker~login~--password-stdin",
	`python -c wandb.login(key="§")`, `python -c login("§")`, `python -c os.environ["HF_TOKEN"]~=~"§"`,
	"--export=ALL,WANDB_API_KEY=§", "docker run -e HF_TOKEN=§ image", "--pem -----BEGIN~RSA~PRIVATE~KEY-----\n§\n-----END",
}

var ordinaryForms = []string{
	"--tokenizer gpt2", "--tokenizer_name meta-llama/Llama-3.1-8B", "--tokenizer-type GPT2BPETokenizer", "--max_tokens 4096",
	"--max_new_tokens=512", "--max_token 2048", "--tokens_per_batch 524288", "--train_tokens 300000000000", "--token_budget 1e9",
	"--eos_token </s>", "--eos_token <|endoftext|>", "--pad_token [PAD]", "--pad_token=<pad>", "--bos_token_id 1", "--mask_token [MASK]",
	"--placeholder_token <cat-toy>", "--instance_token sks", "--think_token <think>", "--token_dropout 0.1", "--pool cls_token --lr 3",
	"--keypoints 17", "--num_keypoints=133", "--keyframe_interval 8", "--key_dim 64", "--num_key_value_heads 8", "--monkey patch",
	"--label_key text", "--text_key sentence1", "--json-keys text", "--checkpoint_key teacher", "--metric_key val/top1", "data.input_key=image",
	"--reward_key score", "DATA.LABEL_KEY label", "--s3_key data/shard-00001.tar", "--ssh_key_file /home/me/.ssh/id_ed25519",
	"--token_file secrets/hf.txt", "GOOGLE_APPLICATION_CREDENTIALS=/etc/gcp.json", "--use_auth_token True", "use_auth_token=False",
	"--token None", "--use_auth_token --lr 3", "--trust_remote_code True", "--auth none", "--api openai", "--api_base http://localhost:8000/v1",
	"--revision 0123456789abcdef0123456789abcdef01234567", "git checkout 0123456789abcdef0123456789abcdef01234567",
	"--model /hub/models--gpt2/snapshots/0123456789abcdef0123456789abcdef01234567/model.safetensors", "--resume ckpt/epoch_12.pt",
	"--weights resnet50-0676ba61.pth", "image@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
	"--run_id 3f9a61c2", "--wandb_run_id 0123456789abcdef0123456789abcdef", "--wandb_project llama-sft-2024", "--wandb online",
	"--wandb my-project-2024-run1", "--rdzv_id 123e4567-e89b-12d3-a456-426614174000", "--rdzv_endpoint node7:29500",
	"CUDA_VISIBLE_DEVICES=GPU-123e4567-e89b-12d3-a456-426614174000", "--seed 1234567890", "--dist_url tcp://10.0.0.1:23456",
	"--hf_model_name_or_path gpt2", "--out hf_llama2_7b_finetuned_v2", "--name sk-learn-baseline-2024", "--local-rank=3", "hf_transformers",
	"--arch Qwen2VLForConditionalGeneration", "--arch XLMRobertaForSequenceClassification", "--two_pass true", "--num_pass 3", "--bypass cache",
	"--sigma 0.5", "--author me", "--patience 10", "ssh -p 2222 node7", "docker run -p 8080:80 -u 1000:1000 image", "python -u train.py",
	"git+https://git.example.org/a/b@v1.2", "https://example.org/data?split=train&page=2", "PWD=/home/me", "NCCL_IB_PKEY=0xffff",
	"KeyError: 'input_ids'", "HF_TOKEN is not set", "Invalid token passed.", `Missing key(s) in state_dict: "module.fc.weight".`,
	"exited with code 137", "torch.distributed.elastic.multiprocessing.api: [ERROR] failed (exitcode: -9)",
	"torch.distributed.elastic.multiprocessing.api.SignalException: Process 12 got signal: 15",
}

func argsOf(form string) []string {
	args := strings.Split(form, " ")
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "~", " ")
	}
	return args
}

// spellings returns a command as it is masked in its own process, in a shell's, and in a log.
func spellings(args []string) []string {
	line := strings.Join(args, " ")
	return []string{strings.Join(Args(args), " "), Args([]string{"sh", "-c", line})[2], Line(line)}
}

func TestEverydaySecretsAreMasked(t *testing.T) {
	for _, form := range secretForms {
		for _, key := range sampleKeys {
			got := spellings(argsOf(strings.ReplaceAll(form, "§", key)))
			if strings.Contains(strings.Join(got, " "), key[8:]) {
				t.Errorf("%s: %q", form, got)
			}
		}
	}
}

func TestOrdinaryArgumentsStayReadable(t *testing.T) {
	for _, form := range ordinaryForms {
		if got := spellings(argsOf(form)); !slices.Equal(got, []string{form, form, form}) {
			t.Errorf("%s: %q", form, got)
		}
	}
}

func TestAMaskEndsWithItsSecret(t *testing.T) {
	for text, want := range map[string]string{
		"sshpass -p hunter ssh -p 22 node7":                 "sshpass -p *** ssh -p 22 node7",
		"wandb login § && git checkout §":                   "wandb login *** && git checkout §",
		"https://a.example.org/c?sig=§&sp=r":                "https://a.example.org/c?sig=***&sp=r",
		"--opts DB.PASSWORD hunter SOLVER.LR 3":             "--opts DB.PASSWORD *** SOLVER.LR 3",
		"--x q7ZxK2mW9pLr4TvB8nYc3HdF6aJ5sE1uG0 --seed 123": "--x *** --seed 123",
	} {
		want = strings.ReplaceAll(want, "§", sampleKeys[0])
		if got := Line(strings.ReplaceAll(text, "§", sampleKeys[0])); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
