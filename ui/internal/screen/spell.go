package screen

import (
	"strconv"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// These spell figures that may be unknown.

func size(bytes opt.Value[int64]) string { return humanize.Maybe(bytes, humanize.Size) }

func gib(bytes opt.Value[int64]) string { return humanize.Maybe(bytes, humanize.GiB) }

func percent(share opt.Value[int]) string { return humanize.Maybe(share, humanize.Percent) }

func watts(milliWatts opt.Value[int]) string { return humanize.Maybe(milliWatts, humanize.Watts) }

func number(value opt.Value[int]) string { return humanize.Maybe(value, strconv.Itoa) }
