package cloudhsm

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"

	"github.com/muster/muster/shared/failure"
	"github.com/muster/muster/shared/provider"
)

type storeSettings struct {
	// Name is empty when it stays, as KMS may refuse a name that is in use.
	Name      string `json:"name"`
	ClusterID string `json:"clusterId"`
	// WithPassword sends the cluster and the password too, which KMS takes only while disconnected.
	WithPassword bool `json:"withPassword,omitempty"`
	IsNew        bool `json:"isNew,omitempty"`
}

func (k storeKind) Do(ctx context.Context, step provider.Step, s *storeSubject) error {
	api := k.kms(s.Connection)
	switch step.Name {
	case StepConfigureKeyStore:
		return provider.WithArgs(step, func(args storeSettings) error { return k.configure(ctx, s, args) })
	case StepConnectKeyStore:
		_, err := api.ConnectCustomKeyStore(ctx, &kms.ConnectCustomKeyStoreInput{CustomKeyStoreId: &s.ID})
		if err = sortError("connect key store "+s.ID, err); err == nil || failure.InDoubt(err) {
			s.Memory.Connects++
		}
		return err
	case StepDisconnectKeyStore:
		return disconnect(ctx, api, s.ID)
	case StepDeleteKeyStore:
		return provider.WithArgs(step, func(state string) error { return k.delete(ctx, s, state) })
	}
	return k.doForUser(ctx, step, s.Context, &s.Memory.credential, hsmUser{})
}

func (k storeKind) configure(ctx context.Context, s *storeSubject, args storeSettings) error {
	api, own, m := k.kms(s.Connection), origin{k.account(s.Connection), args.ClusterID}, &s.Memory
	update := &kms.UpdateCustomKeyStoreInput{CustomKeyStoreId: &s.ID}
	if args.Name != "" {
		update.NewCustomKeyStoreName = &args.Name
	}
	if args.WithPassword {
		password, err := k.mustGet(ctx, k.secretName(own, KMSPasswordSecret))
		if k.Secrets.Conceal(password.Text); err != nil {
			return beforeWrite(err)
		}
		update.CloudHsmClusterId, update.KeyStorePassword = &args.ClusterID, &password.Text
	}
	var err error
	if args.IsNew {
		err = k.create(ctx, s, own, update)
	} else {
		_, err = api.UpdateCustomKeyStore(ctx, update)
		err = sortError("update key store "+s.ID, err)
	}
	if err == nil && args.WithPassword {
		m.Reset, m.UserSetOn = false, ""
	}
	return err
}

func (k storeKind) create(ctx context.Context, s *storeSubject, own origin, settings *kms.UpdateCustomKeyStoreInput) error {
	anchor, err := k.mustGet(ctx, k.secretName(own, AnchorSecret))
	if err != nil {
		return beforeWrite(err)
	}
	out, err := k.kms(s.Connection).CreateCustomKeyStore(ctx, &kms.CreateCustomKeyStoreInput{
		CustomKeyStoreName: settings.NewCustomKeyStoreName, CloudHsmClusterId: &own.clusterID, KeyStorePassword: settings.KeyStorePassword, TrustAnchorCertificate: &anchor.Text,
	}, func(o *kms.Options) { o.RetryMaxAttempts = 1 })
	if err == nil {
		s.ID = aws.ToString(out.CustomKeyStoreId)
	}
	return sortError("create the key store", err)
}

// disconnect takes KMS's refusal of a second call for the effect of the first.
func disconnect(ctx context.Context, api *kms.Client, id string) error {
	_, err := api.DisconnectCustomKeyStore(ctx, &kms.DisconnectCustomKeyStoreInput{CustomKeyStoreId: &id})
	if failure.AWSCode(err) == "CustomKeyStoreInvalidStateException" {
		return nil
	}
	return sortError("disconnect key store "+id, err)
}

// delete looks for keys before it disconnects, which would put them out of use.
func (k storeKind) delete(ctx context.Context, s *storeSubject, state string) (err error) {
	api, m := k.kms(s.Connection), &s.Memory
	if state != storeDisconnected {
		if m.Kept, err = keyIn(ctx, api, s.ID); err != nil || m.Kept != "" {
			return err
		}
		m.Cut = true
		return disconnect(ctx, api, s.ID)
	}
	_, err = api.DeleteCustomKeyStore(ctx, &kms.DeleteCustomKeyStoreInput{CustomKeyStoreId: &s.ID})
	switch failure.AWSCode(err) {
	case "CustomKeyStoreHasCMKsException":
		m.Kept = "it holds keys"
		return nil
	case "CustomKeyStoreNotFoundException":
		return nil
	}
	return sortError("delete key store "+s.ID, err)
}

// keyIn says why a key store may hold a key, and is empty if it holds none. KMS has no
// filter for that, and a key's policy can hide it.
func keyIn(ctx context.Context, api *kms.Client, storeID string) (why string, err error) {
	for pages := kms.NewListKeysPaginator(api, &kms.ListKeysInput{Limit: aws.Int32(1000)}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return "", sortError("list KMS keys", err)
		}
		for _, key := range page.Keys {
			out, err := api.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: key.KeyArn})
			switch code, id := failure.AWSCode(err), aws.ToString(key.KeyId); {
			case code == "AccessDeniedException":
				why = fmt.Sprintf("the policy of key %s hides whether it is in there; if the key store is empty, disconnect and delete it with the AWS CLI", id)
			case code == "NotFoundException":
			case err != nil:
				return "", sortError("describe key "+id, err)
			case out.KeyMetadata != nil && aws.ToString(out.KeyMetadata.CustomKeyStoreId) == storeID:
				return "it holds the key " + id, nil
			}
		}
	}
	return why, nil
}
