package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
)

// A Reader with a GroupID hides its assignment. This is what it does inside: a ConsumerGroup, and a
// reader per partition.
type kafkaGo struct {
	*request
	client     *kafka.Client
	group      *kafka.ConsumerGroup
	generation atomic.Pointer[kafka.Generation]
	ctx        context.Context
	stop       context.CancelFunc
	readers    sync.Map // partition -> *kafka.Reader
	reached    sync.Map // partition -> the offset after its last record
}

var kafkaGoBalancers = map[string][]kafka.GroupBalancer{
	"range":      {kafka.RangeGroupBalancer{}},
	"roundrobin": {kafka.RoundRobinGroupBalancer{}},
}

func (k *kafkaGo) start() int64 {
	if k.Reset == "latest" {
		return kafka.LastOffset
	}
	return kafka.FirstOffset
}

func openKafkaGo(r *request) (guest, error) {
	transport := &kafka.Transport{MetadataTTL: ms(r.MetadataMs)}
	k := &kafkaGo{request: r, client: &kafka.Client{Addr: kafka.TCP(r.brokers()...), Transport: transport}}
	k.ctx, k.stop = context.WithCancel(background)
	context.AfterFunc(k.ctx, transport.CloseIdleConnections)
	if r.Assign != nil {
		return k, nil
	}
	var err error
	k.group, err = kafka.NewConsumerGroup(kafka.ConsumerGroupConfig{
		ID:                     r.Group,
		Brokers:                r.brokers(),
		Topics:                 r.Topics,
		GroupBalancers:         kafkaGoBalancers[r.Assignor],
		StartOffset:            k.start(),
		SessionTimeout:         ms(r.SessionMs),
		HeartbeatInterval:      ms(r.HeartbeatMs),
		JoinGroupBackoff:       ms(250),
		WatchPartitionChanges:  true,
		PartitionWatchInterval: ms(r.MetadataMs),
	})
	if err == nil {
		go k.followGroup()
	}
	return k, err
}

func (k *kafkaGo) followGroup() {
	for {
		generation, err := k.group.Next(k.ctx)
		if k.ctx.Err() != nil {
			return
		}
		if errors.Is(err, kafka.RebalanceInProgress) {
			continue
		}
		if err != nil {
			k.emit("error", err.Error())
			continue
		}
		k.generation.Store(generation)
		k.reached.Clear()
		for topic, assignments := range generation.Assignments {
			for _, a := range assignments {
				at := partition{topic, int32(a.ID)}
				reader := k.newReader(at, a.Offset)
				k.emit("assigned", []partition{at})
				generation.Start(func(ctx context.Context) {
					k.read(ctx, at, reader)
					k.emit("revoked", []partition{at})
				})
			}
		}
	}
}

func (k *kafkaGo) newReader(at partition, offset int64) *kafka.Reader {
	config := kafka.ReaderConfig{
		Brokers:         k.brokers(),
		Topic:           at.Topic,
		Partition:       int(at.Partition),
		MaxWait:         ms(2000), // Its read deadline. It asks the broker to wait a second less.
		ReadBackoffMax:  ms(250),
		ReadLagInterval: -1,
		ErrorLogger: kafka.LoggerFunc(func(format string, args ...any) {
			k.emit("log", fmt.Sprintf(format, args...))
		}),
	}
	if k.Isolation == "read_committed" {
		config.IsolationLevel = kafka.ReadCommitted
	}
	reader := kafka.NewReader(config)
	_ = reader.SetOffset(offset) // Fails only on a closed reader.
	k.readers.Store(at, reader)
	return reader
}

func (k *kafkaGo) read(ctx context.Context, at partition, reader *kafka.Reader) {
	defer func() { go reader.Close() }()
	for {
		m, err := reader.FetchMessage(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			k.emit("error", err.Error())
			time.Sleep(ms(200))
			continue
		}
		headers := [][2]any{}
		for _, h := range m.Headers {
			headers = append(headers, [2]any{h.Key, h.Value})
		}
		k.reached.Store(at, m.Offset+1)
		k.emit("records", []record{{at, m.Offset, m.Time.UnixMilli(), m.Key, m.Value, headers}})
	}
}

func (k *kafkaGo) assign(positions []position) error {
	for _, p := range positions {
		offset := k.start()
		if p.Offset != nil {
			offset = *p.Offset
		}
		go k.read(k.ctx, p.partition, k.newReader(p.partition, offset))
	}
	return nil
}

func (k *kafkaGo) seek(positions []position) (err error) {
	for _, p := range positions {
		reader, _ := k.readers.Load(p.partition)
		err = errors.Join(err, reader.(*kafka.Reader).SetOffset(*p.Offset))
	}
	return err
}

func (k *kafkaGo) pause(map[string][]int32, bool) error { return errors.ErrUnsupported }

func (k *kafkaGo) commit(positions []position) error {
	generation := k.generation.Load()
	if len(positions) == 0 {
		offsets := map[string]map[int]int64{}
		for key, offset := range k.reached.Range {
			at := key.(partition)
			if offsets[at.Topic] == nil {
				offsets[at.Topic] = map[int]int64{}
			}
			offsets[at.Topic][int(at.Partition)] = offset.(int64)
		}
		return generation.CommitOffsets(offsets)
	}
	commit := &kafka.OffsetCommitRequest{GroupID: k.Group, GenerationID: -1, Topics: map[string][]kafka.OffsetCommit{}}
	if generation != nil {
		commit.GenerationID, commit.MemberID = int(generation.ID), generation.MemberID
	}
	for _, p := range positions {
		one := kafka.OffsetCommit{Partition: int(p.Partition), Offset: *p.Offset, Metadata: p.Metadata}
		commit.Topics[p.Topic] = append(commit.Topics[p.Topic], one)
	}
	reply, err := k.client.OffsetCommit(background, commit)
	if err != nil {
		return err
	}
	for _, partitions := range reply.Topics {
		for _, p := range partitions {
			err = errors.Join(err, p.Error)
		}
	}
	return err
}

func (k *kafkaGo) committed(positions []position) ([]position, error) {
	topics := map[string][]int{}
	for _, p := range positions {
		topics[p.Topic] = append(topics[p.Topic], int(p.Partition))
	}
	reply, err := k.client.OffsetFetch(background, &kafka.OffsetFetchRequest{GroupID: k.Group, Topics: topics})
	if err != nil {
		return nil, err
	}
	all, err := []position{}, reply.Error
	for topic, partitions := range reply.Topics {
		for _, p := range partitions {
			all = append(all, position{partition{topic, int32(p.Partition)}, &p.CommittedOffset, p.Metadata})
			err = errors.Join(err, p.Error)
		}
	}
	return all, err
}

func (k *kafkaGo) offset(at partition, timestamp int64) (int64, error) {
	conn, err := kafka.DialLeader(background, "tcp", k.brokers()[0], at.Topic, int(at.Partition))
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	switch timestamp {
	case kafka.FirstOffset:
		return conn.ReadFirstOffset()
	case kafka.LastOffset:
		return conn.ReadLastOffset()
	}
	return conn.ReadOffset(time.UnixMilli(timestamp))
}

func (k *kafkaGo) close() error {
	k.stop()
	if k.group != nil {
		return k.group.Close()
	}
	return nil
}
