# What every script needs in order to reach a cluster. The lines above set instance_id,
# region, security_group, hsm_address, trust_anchor, secret_region and reader_role.
set -eu
umask 022
home=${CLOUDHSM_HOME:-/opt/cloudhsm}
PATH=$home/bin:$PATH:/usr/local/bin
export AWS_PAGER=''

fail() {
	printf '%s\n' "$*" >&2
	exit 1
}

# A new instance answers Systems Manager before its user data has finished.
if ! command -v cloudhsm-cli >/dev/null && command -v cloud-init >/dev/null; then
	cloud-init status --wait >/dev/null || true
fi
for tool in aws configure-cli cloudhsm-cli; do
	command -v "$tool" >/dev/null || fail "$tool is not installed on the instance."
done

# The client has one configuration, so scripts take turns.
exec 9>"$home/etc/activation.lock"
flock 9

read_secret() (
	if [ -n "$reader_role" ]; then
		keys=$(aws sts assume-role --region "$secret_region" --role-arn "$reader_role" --role-session-name "$instance_id" \
			--query 'Credentials.[AccessKeyId,SecretAccessKey,SessionToken]' --output text) || exit 1
		read -r AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN <<-KEYS
			$keys
		KEYS
		export AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN
	fi
	aws secretsmanager get-secret-value --region "$secret_region" --output text --secret-id "$@"
)
# The secret, or the tag that lets this instance read it, is seconds old and may not count yet.
await_secret() {
	for attempt in 1 2 3 4 5 6; do
		[ "$attempt" = 1 ] || sleep 5
		if read_secret "$@"; then return; fi
	done
	fail "The instance could not read $1."
}

set_groups() {
	aws ec2 modify-instance-attribute --region "$region" --instance-id "$instance_id" --groups "$@"
}
config=$home/etc/cloudhsm-cli.cfg
joined=
restore_config() {
	[ ! -f "$config.before-activation" ] || mv "$config.before-activation" "$config"
}
clean_up() {
	restore_config || true
	[ -z "$joined" ] || set_groups $groups || echo "The instance is still in $security_group." >&2
}

connect() {
	trap clean_up EXIT
	trap 'exit 1' HUP INT TERM
	# The cluster's group admits only its members, and any member can wipe an HSM, so
	# the instance is one only while this runs. Without the right to join it goes on,
	# as a rule in the group may admit it.
	if groups=$(aws ec2 describe-instances --region "$region" --instance-ids "$instance_id" \
		--query 'Reservations[0].Instances[0].SecurityGroups[].GroupId' --output text); then
		case $groups in
		*"$security_group"*) ;;
		*) if set_groups $groups "$security_group"; then joined=yes; fi ;;
		esac
	fi

	# configure-cli may add an address to those it has, so none is left for the next
	# cluster. A copy that is already there is that of a run that was killed.
	restore_config
	[ ! -f "$config" ] || cp -p "$config" "$config.before-activation"
	anchor_file=$home/etc/activation-anchor.crt
	printf '%s' "$trust_anchor" >"$anchor_file"
	configure-cli --hsm-ca-cert "$anchor_file"
	configure-cli -a "$hsm_address"
	# With one HSM, this check fails the key list that proves a login. No script makes or uses a key.
	configure-cli --disable-key-availability-check
}
