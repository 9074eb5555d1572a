package service

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/events/apiv1"
	"github.com/muster/muster/shared/diff"
	"github.com/muster/muster/shared/encode"
	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/resource"
	"github.com/muster/muster/shared/state"
)

// SetSecret logs the change before it is made, as Secrets Manager takes part in no transaction.
func (s *session) SetSecret(ctx context.Context, req apiv1.SecretRequest) (none apiv1.None, err error) {
	if inputs := resource.InputPrefix(s.Deployment.Prefix); !strings.HasPrefix(req.Name, inputs) {
		return none, refusal("this stores secrets under %s only", inputs)
	}
	if err := resource.CheckSecretName(req.Name); err != nil {
		return none, failure.Final(err)
	}
	if s.team != nil {
		if err := s.team.CheckSecret(req.Name, s.Deployment.Prefix); err != nil {
			return none, err
		}
	}
	change := diff.Secret(strings.TrimSuffix(req.Name+"#"+req.Key, "#"))
	logOnce := sync.OnceValue(func() error {
		return s.Engine.Store.Log(ctx, s.entry(state.WhatSecret, "setting the secret "+change.Path, change))
	})
	err = s.Secrets.Update(ctx, req.Name, func(stored *string) (string, error) {
		if req.OnlyNew && stored != nil && *stored == req.Value {
			return "", errStoredAlready
		} else if req.OnlyNew && stored != nil {
			return "", refusal("%s exists with another value, which is left as it is", req.Name)
		}
		text, err := over(stored, req)
		if err != nil {
			return "", err
		}
		if stored == nil {
			change = diff.Of(change.Path, change.Desired, nil)
		}
		return text, logOnce()
	})
	if errors.Is(err, errStoredAlready) {
		return none, nil
	}
	return none, err
}

// errStoredAlready spares a secret a new version, which would be sent on as a rotation.
var errStoredAlready = errors.New("the secret holds this value")

// over gives what a secret holds once a request is written to it. Stored is nil for a new one.
func over(stored *string, req apiv1.SecretRequest) (string, error) {
	fields := map[string]json.RawMessage{}
	if stored != nil && !req.Replace {
		fields = fieldsOf(*stored)
	}
	if req.Key != "" {
		if fields == nil {
			return "", refusal("%s holds a plain value, which --key would overwrite; use another name, or add --replace", req.Name)
		}
		fields[req.Key] = encode.JSON(req.Value)
		return string(encode.JSON(fields)), nil
	}
	for key := range fieldsOf(req.Value) {
		delete(fields, key)
	}
	if len(fields) > 0 {
		return "", refusal("%s has keys that this would erase (%.200s); set one with --key FIELD, or replace the whole secret with --replace",
			req.Name, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
	}
	return req.Value, nil
}

// fieldsOf gives nil for a text that is not a JSON object.
func fieldsOf(text string) (fields map[string]json.RawMessage) {
	if json.Unmarshal([]byte(text), &fields) != nil {
		return nil
	}
	return fields
}
