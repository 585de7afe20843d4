// Speaks the line protocol of driver.py for franz-go, sarama and kafka-go.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

type partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

type position struct {
	partition
	Offset   *int64 `json:"offset,omitempty"`
	Metadata string `json:"metadata"`
}

type record struct {
	partition
	Offset    int64    `json:"offset"`
	Timestamp int64    `json:"timestamp"`
	Key       []byte   `json:"key"`
	Value     []byte   `json:"value"`
	Headers   [][2]any `json:"headers"`
}

type request struct {
	ID                                   int
	Op, Name, Kind                       string
	Bootstrap, Group, Pattern, Instance  string
	Reset, Isolation, Protocol, Assignor string
	Topics                               []string
	Assign, Positions                    []position
	Timestamp                            int64
	SessionMs                            int `json:"session_ms"`
	HeartbeatMs                          int `json:"heartbeat_ms"`
	MetadataMs                           int `json:"metadata_ms"`
	WaitMs                               int `json:"wait_ms"`
}

type guest interface {
	// assign starts reading outside any group. A nil offset means the reset policy.
	assign([]position) error
	seek([]position) error
	pause(partitions map[string][]int32, paused bool) error
	commit([]position) error
	committed([]position) ([]position, error)
	offset(at partition, timestamp int64) (int64, error)
	close() error
}

var (
	background = context.Background()
	kinds      = map[string]func(*request) (guest, error){
		"franz-go": openFranz, "sarama": openSarama, "kafka-go": openKafkaGo,
	}
	guests  sync.Map
	writing sync.Mutex
)

func write(message map[string]any) {
	writing.Lock()
	defer writing.Unlock()
	if err := json.NewEncoder(os.Stdout).Encode(message); err != nil {
		panic(err)
	}
}

func (r *request) emit(event string, data any) {
	write(map[string]any{"name": r.Name, "event": event, "data": data})
}

func (r *request) moved(event string, partitions map[string][]int32) {
	all := []partition{}
	for topic, numbers := range partitions {
		for _, number := range numbers {
			all = append(all, partition{topic, number})
		}
	}
	r.emit(event, all)
}

func (r *request) brokers() []string { return strings.Split(r.Bootstrap, ",") }

func ms(n int) time.Duration { return time.Duration(n) * time.Millisecond }

func byTopic(positions []position) map[string][]int32 {
	all := map[string][]int32{}
	for _, p := range positions {
		all[p.Topic] = append(all[p.Topic], p.Partition)
	}
	return all
}

func open(r *request) error {
	g, err := kinds[r.Kind](r)
	if err != nil {
		return err
	}
	guests.Store(r.Name, g)
	if r.Assign == nil {
		return nil
	}
	// These clients leave it to the application to resume a manual assignment from its commits.
	if r.Group != "" {
		commits, err := g.committed(slices.Clone(r.Assign))
		if err != nil {
			return err
		}
		for i, p := range r.Assign {
			at := slices.IndexFunc(commits, func(c position) bool { return c.partition == p.partition })
			if p.Offset == nil && at >= 0 && *commits[at].Offset >= 0 {
				r.Assign[i].Offset = commits[at].Offset
			}
		}
	}
	return g.assign(r.Assign)
}

func run(r *request) (any, error) {
	if r.Op == "open" {
		return nil, open(r)
	}
	stored, _ := guests.Load(r.Name)
	g, found := stored.(guest)
	if !found {
		return nil, fmt.Errorf("%s is not open", r.Name)
	}
	switch r.Op {
	case "seek":
		return nil, g.seek(r.Positions)
	case "pause", "resume":
		return nil, g.pause(byTopic(r.Positions), r.Op == "pause")
	case "commit":
		return nil, g.commit(r.Positions)
	case "committed":
		return g.committed(r.Positions)
	case "offsets":
		for i, p := range r.Positions {
			offset, err := g.offset(p.partition, r.Timestamp)
			if err != nil {
				return nil, err
			}
			r.Positions[i].Offset = &offset
		}
		return r.Positions, nil
	case "close":
		guests.Delete(r.Name)
		return nil, g.close()
	}
	return nil, fmt.Errorf("no operation %s", r.Op)
}

func main() {
	in := json.NewDecoder(os.Stdin)
	for {
		r := new(request)
		if in.Decode(r) != nil {
			return
		}
		go func() {
			if result, err := run(r); err != nil {
				write(map[string]any{"id": r.ID, "error": err.Error()})
			} else {
				write(map[string]any{"id": r.ID, "result": result})
			}
		}()
	}
}
