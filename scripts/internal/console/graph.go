package console

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// The graph's measures, in pixels, and its bounds.
const (
	nodeWidth, nodeHeight    = 228, 48
	columnGap, rowGap        = 44, 10
	longestKind, longestName = 34, 28
	mostLayers               = 3
	mostNeighbours           = 8
)

// graph has what a resource depends on to its left, and what depends on it to its right.
type graph struct {
	Width, Height int
	Nodes         []node
	// Edges are SVG paths.
	Edges []string
	// Dependants counts the direct ones, and Cut says that some neighbours are not drawn.
	Dependants int
	Cut        bool
}

type node struct {
	Address    resource.Address
	Status     state.Status
	Kind, Name string
	X, Y       int
	IsSubject  bool
}

func (s *snapshot) dependencies(of resource.Address) []resource.Address {
	if r := s.byAddress[of]; r != nil {
		return r.DependsOn
	}
	return nil
}

func (s *snapshot) graphAround(subject resource.Address) *graph {
	g, layers := &graph{Dependants: len(s.dependants[subject])}, map[resource.Address]int{subject: 0}
	g.spread(layers, subject, -1, s.dependencies)
	g.spread(layers, subject, +1, func(a resource.Address) []resource.Address { return s.dependants[a] })

	columns, tallest := map[int][]resource.Address{}, 0
	for _, address := range slices.Sorted(maps.Keys(layers)) {
		columns[layers[address]] = append(columns[layers[address]], address)
		tallest = max(tallest, len(columns[layers[address]]))
	}
	g.Width, g.Height = len(columns)*(nodeWidth+columnGap)-columnGap, tallest*(nodeHeight+rowGap)-rowGap
	placed := map[resource.Address]node{}
	for x, layer := range slices.Sorted(maps.Keys(columns)) {
		top := (tallest - len(columns[layer])) * (nodeHeight + rowGap) / 2
		for y, address := range columns[layer] {
			n := s.nodeOf(address, subject)
			n.X, n.Y = x*(nodeWidth+columnGap), top+y*(nodeHeight+rowGap)
			placed[address], g.Nodes = n, append(g.Nodes, n)
		}
	}
	for _, to := range g.Nodes {
		for _, needed := range s.dependencies(to.Address) {
			if from, drawn := placed[needed]; drawn && from.X < to.X && !s.leadsBy(placed, to, needed) {
				x1, y1, y2 := from.X+nodeWidth, from.Y+nodeHeight/2, to.Y+nodeHeight/2
				g.Edges = append(g.Edges, fmt.Sprintf("M%d %dC%d %[2]d %[3]d %[4]d %[5]d %[4]d", x1, y1, (x1+to.X)/2, y2, to.X))
			}
		}
	}
	return g
}

// nodeOf leaves out of a member's name the cluster that it shares with the subject.
func (s *snapshot) nodeOf(address, subject resource.Address) node {
	n := node{Address: address, Kind: address.Kind(), Status: "Not applied", IsSubject: address == subject}
	if r := s.byAddress[address]; r != nil {
		n.Status = r.Status
	}
	if n.Status != state.Ready {
		n.Kind = string(n.Status) + " · " + n.Kind
	}
	n.Kind, n.Name = shorten(n.Kind, longestKind), shorten(strings.TrimSuffix(address.Name(), "."+s.byAddress[subject].Cluster), longestName)
	return n
}

// spread gives each neighbour the layer of its longest way from the subject, so that edges run one way.
func (g *graph) spread(layers map[resource.Address]int, subject resource.Address, step int, neighbours func(resource.Address) []resource.Address) {
	front := []resource.Address{subject}
	for depth := 1; len(front) > 0; depth++ {
		var next []resource.Address
		for _, address := range front {
			next = append(next, neighbours(address)...)
		}
		slices.Sort(next)
		next = slices.DeleteFunc(slices.Compact(next), func(a resource.Address) bool { return a == subject || layers[a]*step < 0 })
		if g.Cut = g.Cut || len(next) > mostNeighbours || depth > mostLayers && len(next) > 0; depth > mostLayers {
			return
		}
		front = next[:min(len(next), mostNeighbours)]
		for _, address := range front {
			layers[address] = depth * step
		}
	}
}

// leadsBy reports whether a node also reaches what it needs through others, which makes a direct edge clutter.
func (s *snapshot) leadsBy(placed map[resource.Address]node, from node, needed resource.Address) bool {
	return slices.ContainsFunc(s.dependencies(from.Address), func(address resource.Address) bool {
		between, drawn := placed[address]
		return drawn && between.X < from.X && between.X > placed[needed].X &&
			(slices.Contains(s.dependencies(address), needed) || s.leadsBy(placed, between, needed))
	})
}

func shorten(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}
