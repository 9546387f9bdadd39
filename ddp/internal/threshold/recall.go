package threshold

import "time"

// JudgesAloneAfter is how long a tracker must have watched before a recorder raised a finding, to have seen all
// that led up to it. It then needs the recorder's word no more.
const JudgesAloneAfter = 20 * time.Minute
