# Sets the first admin password of a CloudHSM cluster. The lines above set
# instance_id, region, security_group, hsm_address, trust_anchor,
# password_secret, secret_region and reader_role.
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

# The client has one configuration, so clusters take turns.
exec 9>"$home/etc/activation.lock"
flock 9

read_password() (
	if [ -n "$reader_role" ]; then
		keys=$(aws sts assume-role --region "$secret_region" --role-arn "$reader_role" --role-session-name "$instance_id" \
			--query 'Credentials.[AccessKeyId,SecretAccessKey,SessionToken]' --output text) || exit 1
		set -f
		set -- $keys
		export AWS_ACCESS_KEY_ID="$1" AWS_SECRET_ACCESS_KEY="$2" AWS_SESSION_TOKEN="$3"
	fi
	aws secretsmanager get-secret-value --region "$secret_region" --secret-id "$password_secret" --query SecretString --output text
)
# The tag that lets this instance read the password is seconds old, and may not count yet.
for attempt in 1 2 3 4 5 6; do
	[ "$attempt" = 1 ] || sleep 5
	if password=$(read_password); then break; fi
done
[ -n "$password" ] || fail "The instance could not read $password_secret."

# The cluster's group admits only its members, and any member can wipe an HSM, so
# the instance is one only while this runs. Without the right to join it goes on,
# as a rule in the group may admit it.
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
trap clean_up EXIT
trap 'exit 1' HUP INT TERM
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

# The tool's exit codes are not documented, so its words decide.
for attempt in 1 2 3 4 5 6 7 8 9 10; do
	[ "$attempt" = 1 ] || sleep 5
	reply=$(cloudhsm-cli cluster activate --password "$password" 2>&1) || true
	case $reply in
	*'activation successful'*)
		echo 'Cluster activation successful'
		exit 0
		;;
	*'already been activated'*)
		echo 'Cluster has already been activated'
		exit 0
		;;
	esac
done
# Whatever is printed ends up in Systems Manager's history.
fail "cloudhsm-cli could not activate the HSM at $hsm_address: ${reply%%"$password"*}"
