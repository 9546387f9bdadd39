package recording

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestALineIsParsedAsEncodingJSONParsesIt(t *testing.T) {
	var parser lineParser
	for _, whole := range []string{
		`{"host":"a","t":1,"figures":[[1,null,30],[0]],"rows":[[0,7]],"tree":[[7,1]],"usage":[[7,9007199254740992]],"blocked":[7]}`,
		`{"host":"a","usage":[[7]],"rows":[],"figures":[[1],[]]}`,
		`{"host":"a","figures": [[1]],"rows":[[1, 2]],"usage":[[3] ]}`,
		`{"host":"a","figures":[[1]],"later":{"a":1,"rows":[[5]]},"usage":[[2]]}`,
		`{"host":"a,\"rows\":[[5]],","error":"{","usage":[[2]]}`,
		`{"host":"a","rows":[[9007199254740993]]}`,
		`{"host":"a","rows":[[-1]]}`, `{"host":"a","rows":[[1.5]]}`, `{"host":"a","rows":[[01]]}`, `{"host":"a","rows":[[1,]]}`,
		`{"host":"a","rows":[[1],]}`, `{"host":"a","rows":[[nul]]}`, `{"host":"a","t":1,"rows":[[1]]2}`, `{"host":"a","rows":]}`,
	} {
		for size := range len(whole) + 1 {
			text := []byte(whole[:size])
			var got, want line
			err, wantErr := parser.parse(text, &got), json.Unmarshal(text, &want)
			if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %+v, %v; want %+v, %v", text, got, err, want, wantErr)
			}
		}
	}
}
