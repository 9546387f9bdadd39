// Package contract holds the test of what ddptop has promised: its exported API, commands, flags, JSON fields,
// kinds of finding and metrics. What a release has offered, every later one must.
package contract
