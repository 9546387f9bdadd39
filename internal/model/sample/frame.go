package sample

// Frame is one call of a Python stack or traceback. It never holds a variable's value.
type Frame struct {
	File     string
	Line     int
	Function string
}
