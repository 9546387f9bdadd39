// Command pyversion prints ddptop's version as PEP 440 spells it, for the wheels.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"
)

var (
	semantic   = regexp.MustCompile(`^v?(\d+(?:\.\d+)*)(?:-([a-z\d.-]+))?(?:\+([a-z\d.-]+))?$`)
	commit     = regexp.MustCompile(`^(\d{14})-([\da-f]+)$`)
	preRelease = regexp.MustCompile(`^(a|alpha|b|beta|rc|dev)[.-]?(\d*)$`)
	word       = regexp.MustCompile(`[a-z\d]+`)
	zeros      = regexp.MustCompile(`\b0+(\d+)\b`)

	stages = map[string]string{"a": "a", "alpha": "a", "b": "b", "beta": "b", "rc": "rc", "dev": ".dev"}
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: pyversion VERSION")
	}
	version, err := pep440(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(version)
}

// pep440 gives the normal form, which a wheel's name must have. Whatever comes before a release still sorts before it.
func pep440(version string) (string, error) {
	parts := semantic.FindStringSubmatch(strings.ToLower(cmp.Or(version, "0.0.0-dev"))) // empty outside a clone
	if parts == nil {
		return "", fmt.Errorf("%q is no version such as v1.2.3 or v1.2.3-rc.1; give one with VERSION=", version)
	}
	stage, label := stageOf(parts[2])
	text := withoutLeadingZeros(parts[1]) + stage
	local := word.FindAllString(label+" "+parts[3], -1)
	if len(local) > 0 {
		text += "+" + withoutLeadingZeros(strings.Join(local, "."))
	}
	return text, nil
}

// stageOf splits what follows a version's hyphen into PEP 440's suffix, and a label for what that cannot say.
func stageOf(text string) (stage, label string) {
	if text == "" {
		return "", ""
	}
	if parts := commit.FindStringSubmatch(text); parts != nil {
		return ".dev" + parts[1], "g" + parts[2] // with no letter, a hash of digits would be read as a number
	}
	if parts := preRelease.FindStringSubmatch(text); parts != nil {
		return stages[parts[1]] + withoutLeadingZeros(cmp.Or(parts[2], "0")), ""
	}
	return ".dev0", text
}

func withoutLeadingZeros(text string) string { return zeros.ReplaceAllString(text, "$1") }
