package contract

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/cli"
	"github.com/ddptop/ddptop/internal/model/smifield"
	"github.com/ddptop/ddptop/internal/output/jsondoc"
	"github.com/ddptop/ddptop/internal/output/metrics"
	"github.com/ddptop/ddptop/internal/output/plain"
)

var promise = flag.Bool("promise", false, "add what is new to the list of promises")

func TestPromisesAreKept(t *testing.T) {
	const path = "testdata/promised.txt"
	offered := slices.Concat(exportedAPI(t), flagsOf(cli.Command()), fieldsOf("json ", reflect.TypeFor[jsondoc.Document]()), metricsOf())
	for _, kind := range ddp.Kinds() {
		offered = append(offered, "finding "+string(kind))
	}
	for i, heading := range plain.CSVHeadings() {
		offered = append(offered, fmt.Sprintf("csv %02d %s", i+1, heading))
	}
	for query, fields := range map[string][]smifield.Field{"--query-gpu": smifield.OfGPU(), "--query-compute-apps": smifield.OfProcess()} {
		for _, field := range fields {
			offered = append(offered, "query "+query+"="+field.Spellings()[0])
		}
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	for _, line := range promised {
		if !slices.Contains(offered, line) {
			t.Errorf("this was promised, and is gone or changed: %s", line)
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, offered))))
	if *promise { // it never takes a line away
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range all {
		if !slices.Contains(promised, line) {
			t.Errorf("this is new: %s\nIf it is meant to stay for good, run: go test ./internal/contract -promise", line)
		}
	}
}

func exportedAPI(t *testing.T) (lines []string) {
	t.Helper()
	paths, _ := filepath.Glob("../../*/*.go")
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		add := func(parts ...string) { lines = append(lines, "go "+file.Name.Name+"."+strings.Join(parts, " ")) }
		ast.FileExports(file)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				if receiver := strings.TrimPrefix(typesOf(node.Recv), "*"); receiver == "" || ast.IsExported(receiver) {
					add(strings.TrimPrefix(receiver+"."+node.Name.Name, "."), "("+typesOf(node.Type.Params)+")", "("+typesOf(node.Type.Results)+")")
				}
				return false
			case *ast.ValueSpec:
				for _, name := range node.Names {
					add(name.Name)
				}
			case *ast.TypeSpec:
				add(node.Name.Name)
				if record, ok := node.Type.(*ast.StructType); ok {
					for _, field := range record.Fields.List {
						for _, name := range field.Names {
							add(node.Name.Name+"."+name.Name, types.ExprString(field.Type))
						}
					}
				}
			}
			return true
		})
	}
	return lines
}

func typesOf(list *ast.FieldList) string {
	var names []string
	for i := 0; list != nil && i < len(list.List); i++ {
		names = append(names, slices.Repeat([]string{types.ExprString(list.List[i].Type)}, max(len(list.List[i].Names), 1))...)
	}
	return strings.Join(names, ", ")
}

func flagsOf(cmd *cobra.Command) []string {
	lines := []string{"command " + cmd.CommandPath()}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("flag %s --%s", cmd.CommandPath(), f.Name))
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("flag %s -%s", cmd.CommandPath(), f.Shorthand))
		}
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, flagsOf(sub)...)
	}
	return lines
}

func fieldsOf(path string, t reflect.Type) (lines []string) {
	switch {
	case t.Kind() == reflect.Pointer:
		return fieldsOf(path, t.Elem())
	case t.Kind() == reflect.Slice:
		return fieldsOf(path+"[]", t.Elem())
	case t.Kind() != reflect.Struct || t == reflect.TypeFor[time.Time]():
		return []string{path + " " + t.String()}
	}
	for field := range t.Fields() {
		if field.Anonymous { // JSON has its fields in line
			lines = append(lines, fieldsOf(path, field.Type)...)
			continue
		}
		lines = append(lines, fieldsOf(path+"."+strings.TrimSuffix(field.Tag.Get("json"), ",omitzero"), field.Type)...)
	}
	return lines
}

func metricsOf() (lines []string) {
	for _, gauge := range metrics.New(time.Second).Gauges() {
		for label := range strings.SplitSeq(strings.Join(gauge.Labels, ","), ",") {
			lines = append(lines, strings.TrimSpace("metric "+gauge.Name+" "+label))
		}
	}
	return lines
}
