# Sets the first admin password of a CloudHSM cluster, from password_secret. It follows client.sh.
password=$(await_secret "$password_secret" --query SecretString)
[ -n "$password" ] || fail "The instance could not read $password_secret."
connect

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
