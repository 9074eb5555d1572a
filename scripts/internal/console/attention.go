package console

import (
	"net/http"

	"github.com/muster/muster/events/apiv1"
)

type attention struct {
	Items  []apiv1.Attention
	Paging paging
}

func attentionPage(_ *http.Request, f *frame) error {
	const itemsOnAPage = 50
	f.Title = "Needs a person"
	if err := f.need(true); err != nil {
		return err
	}
	items, p := pageOf(f, f.Fleet.Attention, itemsOnAPage)
	f.View = attention{items, p}
	return nil
}

// heading names a need, and what its command is for.
type heading struct{ Name, Lead string }

func headingOf(need apiv1.Need) heading {
	return map[apiv1.Need]heading{
		apiv1.NeedsApproval: {"Held", "Nothing has been written. Undo what caused it, or accept it with:"},
		apiv1.NeedsAction:   {"Waiting", "Show details:"},
		apiv1.NeedsFix:      {"Failed", "Fix the cause, then:"},
		apiv1.NeedsCheck:    {"Unknown", "Once the server answers, check again:"},
		apiv1.NeedsRepair:   {"Drifted", "Change the document to match, or put back what it declares:"},
		apiv1.NeedsResume:   {"Paused", "To go on:"},
		apiv1.NeedsReading:  {"Warning", "Show details:"},
	}[need]
}
