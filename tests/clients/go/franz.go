package main

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type franz struct {
	*request
	client *kgo.Client
	admin  *kadm.Client
}

var franzBalancers = map[string]func() kgo.GroupBalancer{
	"range":              kgo.RangeBalancer,
	"roundrobin":         kgo.RoundRobinBalancer,
	"sticky":             kgo.StickyBalancer,
	"uniform":            kgo.CooperativeStickyBalancer,
	"cooperative-sticky": kgo.CooperativeStickyBalancer,
}

func (f *franz) start() kgo.Offset {
	if f.Reset == "latest" {
		return kgo.NewOffset().AtEnd()
	}
	return kgo.NewOffset().AtStart()
}

func (f *franz) groupOptions() []kgo.Opt {
	report := func(event string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, moved map[string][]int32) { f.moved(event, moved) }
	}
	options := []kgo.Opt{
		kgo.ConsumerGroup(f.Group),
		kgo.DisableAutoCommit(),
		kgo.SessionTimeout(ms(f.SessionMs)),
		kgo.HeartbeatInterval(ms(f.HeartbeatMs)),
		kgo.OnPartitionsAssigned(report("assigned")),
		kgo.OnPartitionsRevoked(report("revoked")),
		kgo.OnPartitionsLost(report("revoked")),
	}
	if f.Pattern != "" {
		options = append(options, kgo.ConsumeRegex(), kgo.ConsumeTopics("^"+f.Pattern+"$"))
	} else {
		options = append(options, kgo.ConsumeTopics(f.Topics...))
	}
	if f.Protocol == "consumer" {
		options = append(options, kgo.ServerSideBalancer())
	}
	if f.Assignor != "" {
		options = append(options, kgo.Balancers(franzBalancers[f.Assignor]()))
	}
	if f.Instance != "" {
		options = append(options, kgo.InstanceID(f.Instance))
	}
	return options
}

func openFranz(r *request) (guest, error) {
	f := &franz{request: r}
	options := []kgo.Opt{
		kgo.SeedBrokers(r.brokers()...),
		kgo.FetchMaxWait(ms(r.WaitMs)),
		kgo.MetadataMinAge(ms(100)),
		kgo.MetadataMaxAge(ms(r.MetadataMs)),
		kgo.RetryBackoffFn(func(int) time.Duration { return ms(250) }),
		kgo.ConsumeResetOffset(f.start()),
	}
	if r.Isolation == "read_committed" {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	if r.Assign == nil {
		options = append(options, f.groupOptions()...)
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	f.client, f.admin = client, kadm.NewClient(client)
	go f.poll()
	return f, nil
}

func (f *franz) poll() {
	for {
		fetches := f.client.PollFetches(background)
		if fetches.IsClientClosed() {
			return
		}
		fetches.EachError(func(_ string, _ int32, err error) { f.emit("error", err.Error()) })
		records := []record{}
		fetches.EachRecord(func(r *kgo.Record) {
			headers := [][2]any{}
			for _, h := range r.Headers {
				headers = append(headers, [2]any{h.Key, h.Value})
			}
			at := partition{r.Topic, r.Partition}
			records = append(records, record{at, r.Offset, r.Timestamp.UnixMilli(), r.Key, r.Value, headers})
		})
		f.emit("records", records)
	}
}

func nested[T any](positions []position, value func(position) T) map[string]map[int32]T {
	all := map[string]map[int32]T{}
	for _, p := range positions {
		if all[p.Topic] == nil {
			all[p.Topic] = map[int32]T{}
		}
		all[p.Topic][p.Partition] = value(p)
	}
	return all
}

func epochOffset(p position) kgo.EpochOffset { return kgo.EpochOffset{Epoch: -1, Offset: *p.Offset} }

func (f *franz) assign(positions []position) error {
	f.client.AddConsumePartitions(nested(positions, func(p position) kgo.Offset {
		if p.Offset == nil {
			return f.start()
		}
		return kgo.NewOffset().At(*p.Offset)
	}))
	return nil
}

func (f *franz) seek(positions []position) error {
	f.client.SetOffsets(nested(positions, epochOffset))
	return nil
}

func (f *franz) pause(partitions map[string][]int32, paused bool) error {
	if paused {
		f.client.PauseFetchPartitions(partitions)
	} else {
		f.client.ResumeFetchPartitions(partitions)
	}
	return nil
}

func (f *franz) commit(positions []position) error {
	if f.Assign != nil {
		return f.admin.CommitAllOffsets(background, f.Group, nested(positions, func(p position) kadm.Offset {
			return kadm.Offset{Topic: p.Topic, Partition: p.Partition, At: *p.Offset, LeaderEpoch: -1, Metadata: p.Metadata}
		}))
	}
	if len(positions) == 0 {
		return f.client.CommitUncommittedOffsets(background)
	}
	ctx := kgo.PreCommitFnContext(background, func(commit *kmsg.OffsetCommitRequest) error {
		for _, topic := range commit.Topics {
			for i := range topic.Partitions {
				topic.Partitions[i].Metadata = &positions[0].Metadata
			}
		}
		return nil
	})
	var failure error
	f.client.CommitOffsetsSync(ctx, nested(positions, epochOffset),
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, reply *kmsg.OffsetCommitResponse, err error) {
			if failure = err; err != nil {
				return
			}
			for _, topic := range reply.Topics {
				for _, p := range topic.Partitions {
					failure = errors.Join(failure, kerr.ErrorForCode(p.ErrorCode))
				}
			}
		})
	return failure
}

func (f *franz) committed([]position) ([]position, error) {
	found, err := f.admin.FetchOffsets(background, f.Group)
	all := []position{}
	found.Each(func(o kadm.OffsetResponse) {
		all = append(all, position{partition{o.Topic, o.Partition}, &o.At, o.Metadata})
	})
	if errors.Is(err, kerr.GroupIDNotFound) {
		return all, nil
	}
	return all, errors.Join(err, found.Error())
}

func (f *franz) offset(at partition, timestamp int64) (int64, error) {
	// The negative timestamps that mean the start and the end go out unchanged.
	found, err := f.admin.ListOffsetsAfterMilli(background, timestamp, at.Topic)
	listed, _ := found.Lookup(at.Topic, at.Partition)
	return listed.Offset, errors.Join(err, listed.Err)
}

func (f *franz) close() error {
	f.client.Close()
	return nil
}
