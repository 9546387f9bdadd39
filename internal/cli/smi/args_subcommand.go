package smi

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// monitorOptions are those of dmon and pmon.
type monitorOptions struct {
	rounds             int    // 0 for no end
	groups             []rune // of columns, by the letters of -s
	withDate, withTime bool
}

func (p *parser) startSubcommand() {
	p.subcommand = p.flag
	switch p.action {
	case monitorGPUs:
		p.groups = []rune("puc")
		p.loop = time.Second
	case monitorProcesses:
		p.groups = []rune("u")
		p.loop = time.Second
	}
}

// readSubcommandFlag reads a flag after dmon, pmon, topo or nvlink, each of which gives the letters its own meaning.
func (p *parser) readSubcommandFlag() *failure {
	is := func(spellings ...string) bool { return slices.Contains(spellings, p.flag) }
	switch {
	case is("-h", "--help"):
		p.request = request{action: showHelp, isPartial: true}
		p.rest = nil // they are still the subcommand's flags
	case is("-i", "--id") && p.action != showTopology:
		p.ids = strings.Split(p.needValue(), ",")
	case is("-m", "--matrix") && p.action == showTopology, is("-s", "--status") && p.action == showNVLinks:
		p.hasMode = true
	case !p.action.isMonitor(), is("--format", "--gpm-metrics", "--gpm-options"):
		return unsupported(p.subcommand + " " + p.flag)
	case is("-c", "--count"):
		p.rounds = p.needCount()
	case is("-d", "--delay"):
		p.setLoop(time.Second)
	case is("-f", "--filename"):
		p.file = p.needValue()
	case is("-s", "--select") && p.action == monitorGPUs:
		p.groups = p.needLetters("pucvmet")
	case is("-s", "--select"):
		p.groups = p.needLetters("um")
	case is("-o", "--options"):
		letters := p.needLetters("DT")
		p.withDate = slices.Contains(letters, 'D')
		p.withTime = slices.Contains(letters, 'T')
	default:
		return unrecognised(p.flag)
	}
	return nil
}

// needLetters returns the letters of the flag's value in their order, each once.
func (p *parser) needLetters(allowed string) []rune {
	var letters []rune
	for _, letter := range strings.ReplaceAll(p.needValue(), ",", "") {
		if !strings.ContainsRune(allowed, letter) {
			p.mistake = badUsage("The value for " + p.flag + " takes only the letters " + strconv.Quote(allowed) + ".")
		}
		if !slices.Contains(letters, letter) {
			letters = append(letters, letter)
		}
	}
	return letters
}
