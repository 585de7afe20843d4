package main

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
)

type saramaGuest struct {
	*request
	client sarama.Client
	// In a group.
	group   sarama.ConsumerGroup
	session atomic.Pointer[sarama.ConsumerGroupSession]
	stop    context.CancelFunc
	// Outside one.
	consumer sarama.Consumer
	readers  map[partition]sarama.PartitionConsumer
}

var saramaStrategies = map[string]func() sarama.BalanceStrategy{
	"range":              sarama.NewBalanceStrategyRange,
	"roundrobin":         sarama.NewBalanceStrategyRoundRobin,
	"sticky":             sarama.NewBalanceStrategySticky,
	"cooperative-sticky": sarama.NewBalanceStrategyCooperativeSticky,
}

func saramaConfig(r *request) *sarama.Config {
	config := sarama.NewConfig()
	config.Metadata.Full = false
	config.Metadata.RefreshFrequency = ms(r.MetadataMs)
	config.Consumer.Return.Errors = true
	config.Consumer.MaxWaitTime = ms(r.WaitMs)
	config.Consumer.Retry.Backoff = ms(250)
	config.Consumer.Offsets.AutoCommit.Enable = false
	config.Consumer.Group.Session.Timeout = ms(r.SessionMs)
	config.Consumer.Group.Heartbeat.Interval = ms(r.HeartbeatMs)
	config.Consumer.Group.Rebalance.Retry.Backoff = ms(250)
	config.Consumer.Group.InstanceId = r.Instance
	if r.Assignor != "" {
		config.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{saramaStrategies[r.Assignor]()}
	}
	if r.Reset == "earliest" {
		config.Consumer.Offsets.Initial = sarama.OffsetOldest
	}
	if r.Isolation == "read_committed" {
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	return config
}

func openSarama(r *request) (guest, error) {
	client, err := sarama.NewClient(r.brokers(), saramaConfig(r))
	if err != nil {
		return nil, err
	}
	s := &saramaGuest{request: r, client: client, readers: map[partition]sarama.PartitionConsumer{}}
	if r.Assign != nil {
		s.consumer, err = sarama.NewConsumerFromClient(client)
		return s, err
	}
	if s.group, err = sarama.NewConsumerGroupFromClient(r.Group, client); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(background)
	s.stop = stop
	go report(r, s.group.Errors())
	go func() {
		for ctx.Err() == nil {
			if err := s.group.Consume(ctx, r.Topics, s); err != nil && ctx.Err() == nil {
				r.emit("error", err.Error())
				time.Sleep(ms(200))
			}
		}
	}()
	return s, nil
}

func report[E error](r *request, failures <-chan E) {
	for err := range failures {
		r.emit("error", err.Error())
	}
}

func (s *saramaGuest) deliver(m *sarama.ConsumerMessage) {
	headers := [][2]any{}
	for _, h := range m.Headers {
		headers = append(headers, [2]any{string(h.Key), h.Value})
	}
	at := partition{m.Topic, m.Partition}
	s.emit("records", []record{{at, m.Offset, m.Timestamp.UnixMilli(), m.Key, m.Value, headers}})
}

func (s *saramaGuest) Setup(session sarama.ConsumerGroupSession) error {
	s.session.Store(&session)
	return nil
}

func (s *saramaGuest) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (s *saramaGuest) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	claimed := []partition{{claim.Topic(), claim.Partition()}}
	s.emit("assigned", claimed)
	defer s.emit("revoked", claimed)
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		s.deliver(message)
	}
	return nil
}

func (s *saramaGuest) assign(positions []position) error {
	for _, p := range positions {
		offset := s.client.Config().Consumer.Offsets.Initial
		if p.Offset != nil {
			offset = *p.Offset
		}
		reader, err := s.consumer.ConsumePartition(p.Topic, p.Partition, offset)
		if err != nil {
			return err
		}
		s.readers[p.partition] = reader
		go report(s.request, reader.Errors())
		go func() {
			for message := range reader.Messages() {
				s.deliver(message)
			}
		}()
	}
	return nil
}

func (s *saramaGuest) seek(positions []position) error {
	for _, p := range positions {
		if err := s.readers[p.partition].Close(); err != nil {
			return err
		}
	}
	return s.assign(positions)
}

func (s *saramaGuest) pause(partitions map[string][]int32, paused bool) error {
	var target interface {
		Pause(map[string][]int32)
		Resume(map[string][]int32)
	} = s.consumer
	if s.group != nil {
		target = s.group
	}
	if paused {
		target.Pause(partitions)
	} else {
		target.Resume(partitions)
	}
	return nil
}

// MarkOffset only moves forward, and ResetOffset only back or nowhere.
func (s *saramaGuest) commit(positions []position) error {
	if s.group != nil {
		session := *s.session.Load()
		for _, p := range positions {
			session.MarkOffset(p.Topic, p.Partition, *p.Offset, p.Metadata)
			session.ResetOffset(p.Topic, p.Partition, *p.Offset, p.Metadata)
		}
		session.Commit()
		return nil
	}
	offsets, err := sarama.NewOffsetManagerFromClient(s.Group, s.client)
	if err != nil {
		return err
	}
	for _, p := range positions {
		one, err := offsets.ManagePartition(p.Topic, p.Partition)
		if err != nil {
			return err
		}
		go report(s.request, one.Errors())
		one.MarkOffset(*p.Offset, p.Metadata)
		one.ResetOffset(*p.Offset, p.Metadata)
	}
	offsets.Commit()
	return offsets.Close()
}

func (s *saramaGuest) committed(positions []position) ([]position, error) {
	admin, err := sarama.NewClusterAdminFromClient(s.client)
	if err != nil {
		return nil, err
	}
	found, err := admin.ListConsumerGroupOffsets(s.Group, byTopic(positions))
	if err != nil {
		return nil, err
	}
	for i, p := range positions {
		block := found.GetBlock(p.Topic, p.Partition)
		if block == nil {
			return nil, sarama.ErrIncompleteResponse
		}
		if block.Err != sarama.ErrNoError {
			return nil, block.Err
		}
		positions[i].Offset, positions[i].Metadata = &block.Offset, block.Metadata
	}
	return positions, nil
}

func (s *saramaGuest) offset(at partition, timestamp int64) (int64, error) {
	return s.client.GetOffset(at.Topic, at.Partition, timestamp)
}

func (s *saramaGuest) close() (err error) {
	var closing sync.WaitGroup
	for _, reader := range s.readers {
		closing.Go(func() { _ = reader.Close() }) // Its errors went out as events.
	}
	closing.Wait()
	if s.group != nil {
		s.stop()
		err = s.group.Close()
	}
	return errors.Join(err, s.client.Close())
}
