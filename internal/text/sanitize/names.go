package sanitize

import (
	"slices"
	"strings"
)

// secrecy is how sure a name makes it that its value is a secret.
type secrecy int

const (
	ordinary secrecy = iota
	possible         // masked if it looks random
	likely           // masked unless it is plain words, a path or a tokenizer's mark
	certain          // masked unless it is a switch
)

func (s secrecy) hides(value string) bool {
	if s == ordinary || strings.HasPrefix(value, masked) {
		return false
	}
	value = strings.Trim(value, `"'\,;)} `)
	switch s {
	case certain:
		return !isSwitch(value)
	case likely:
		return !isPlain(value)
	}
	return !isPath(value) && !strings.Contains(value, "://") && looksRandom(value)
}

// secrecyOf judges the name of a flag, a variable, a header or a field.
func secrecyOf(name string) secrecy {
	var buffer [8]string
	words := appendWords(buffer[:0], name)
	if len(words) == 0 {
		return ordinary
	}
	last := words[len(words)-1]
	qualifier := ""
	if len(words) > 1 {
		qualifier = words[len(words)-2]
	}
	if level := secrecyOfEnding(qualifier, last); level != ordinary {
		return level
	}
	switch {
	case slices.Contains(words, "webhook"):
		return likely
	case namesPlace(last):
		return ordinary
	case namesIssuer(last) || slices.ContainsFunc(words, func(word string) bool { return secrecyOfEnding("", word) > possible }):
		return possible // --wandb, API_KEY_PROD
	}
	return ordinary
}

func secrecyOfEnding(qualifier, word string) secrecy {
	switch word {
	case "key", "token", "pass", "pw":
		switch {
		case qualifier == "" || namesIssuer(qualifier):
			return certain
		case namesData(qualifier):
			return possible
		}
		return likely
	case "authorization", "cookie":
		return certain
	case "pwd", "auth", "pat", "sig", "signature", "sas", "jwt", "bearer", "dsn", "credential", "credentials", "creds":
		return likely
	case "keys", "tokens", "secrets", "code":
		return possible
	}
	for _, ending := range []string{"password", "passwd", "passphrase", "secret"} {
		if strings.HasSuffix(word, ending) {
			return certain
		}
	}
	for _, ending := range []string{"key", "token", "pass", "auth", "api"} {
		start, found := strings.CutSuffix(word, ending)
		switch {
		case found && namesIssuer(start) && ending != "api":
			return certain // wandbkey
		case found:
			return possible // monkey
		}
	}
	return ordinary
}

// namesIssuer reports whether a word says who gives a key, or what it opens.
func namesIssuer(word string) bool {
	switch word {
	case "api", "access", "secret", "private", "auth", "oauth", "account", "session", "refresh", "bearer", "security", "license",
		"subscription", "encryption", "signing", "client", "app", "bot", "admin", "db", "ssh", "smtp", "proxy", "login",
		"wandb", "hf", "hub", "huggingface", "openai", "anthropic", "aws", "azure", "gcp", "github", "gh", "gitlab", "slack",
		"discord", "telegram", "comet", "neptune", "mlflow", "clearml", "kaggle", "swanlab", "ngc":
		return true
	}
	return false
}

// namesData reports whether a word makes a key a field's name, or a token a tokenizer's.
func namesData(word string) bool {
	switch word {
	case "label", "text", "input", "output", "target", "image", "caption", "prompt", "response", "answer", "question", "data",
		"json", "metric", "monitor", "sort", "checkpoint", "ckpt", "model", "state", "object", "feature", "column", "split",
		"eos", "bos", "pad", "unk", "sep", "cls", "mask", "stop", "start", "end", "special", "placeholder", "initializer":
		return true
	}
	return false
}

// namesPlace reports whether a word says where a secret is kept, or what it is called.
func namesPlace(word string) bool {
	switch word {
	case "file", "path", "dir", "name":
		return true
	}
	return false
}

// appendWords splits snake_case, kebab-case and camelCase into lower-case words. Numbers are left out.
func appendWords(words []string, name string) []string {
	start := 0
	for i := 0; i <= len(name); i++ {
		inWord := i < len(name) && isLetter(name[i])
		isHump := inWord && i > start && isUpper(name[i]) && isLower(name[i-1])
		if inWord && !isHump {
			continue
		}
		if i > start {
			words = append(words, strings.ToLower(name[start:i]))
		}
		start = i + 1
		if isHump {
			start = i
		}
	}
	return words
}

// command is a program that takes a secret under a name that does not say so.
type command struct {
	flags []string
	// operand is the secrecy of its other arguments.
	operand secrecy
}

func commandNamed(word string) (command, bool) {
	switch word {
	case "login", "wandb.login":
		return command{flags: []string{"-p", "-k"}, operand: possible}, true
	case "echo": // into a login
		return command{operand: possible}, true
	case "sshpass", "mysql", "mysqldump", "mariadb", "mongosh":
		return command{flags: []string{"-p"}}, true
	case "curl":
		return command{flags: []string{"-u", "--user", "-U", "--proxy-user", "-b"}}, true
	case "redis-cli":
		return command{flags: []string{"-a"}}, true
	}
	return command{}, false
}
