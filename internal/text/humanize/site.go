package humanize

import (
	"path"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// Line gives "model.py:41". A package's __init__.py keeps its folder, which is what tells it from the others.
func Line(frame sample.Frame) string {
	name := path.Base(frame.File)
	if name == "__init__.py" || name == "__main__.py" {
		name = path.Join(path.Base(path.Dir(frame.File)), name)
	}
	return name + ":" + strconv.Itoa(frame.Line)
}

// Site gives "model.py:41", or "Image.py:900, from data.py:22" for one in an installed package.
func Site(site state.Site) string { return Line(site.Frame) + calledFrom(site) }

// SiteIn gives "augment.py:57 in warp", and where that was called from if it is not the user's own code.
func SiteIn(site state.Site) string {
	if strings.HasPrefix(site.Function, "<") {
		return Site(site)
	}
	return Line(site.Frame) + " in " + site.Function + calledFrom(site)
}

func calledFrom(site state.Site) string {
	if from, known := site.From.Get(); known {
		return ", from " + Line(from)
	}
	return ""
}
