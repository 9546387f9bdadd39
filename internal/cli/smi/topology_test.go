package smi

import "testing"

func TestConnectionWhereOtherLinksLeadOutOfSight(t *testing.T) {
	cards := []wiring{
		{index: 0, busID: "a", peers: []string{"b", "b", "hidden"}, isKnown: true},
		{index: 1, busID: "b", peers: []string{"a", "a", ""}, isKnown: true},
		{index: 2, peers: []string{"hidden"}, isKnown: true},
	}
	for pair, want := range map[[2]int]string{{0, 1}: "NV2", {1, 0}: "NV2", {0, 2}: "N/A", {1, 2}: "N/A"} {
		if got := new(session).connection(cards[pair[0]], cards[pair[1]], cards); got != want {
			t.Errorf("%v: %s, want %s", pair, got, want)
		}
	}
}
