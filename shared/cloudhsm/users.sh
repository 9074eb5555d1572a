# Does one task for one user of a CloudHSM cluster. It follows client.sh, and the lines
# at the top also set task, cluster_id, username, user_role, admin_secret, user_secret,
# user_version, user_stage and change. Every task is safe to run again.
#
#   check   lists the user, with no login
#   login   finds the admin's stored password that works
#   set     makes the user where it is missing and, with change, sets its password
#   delete  removes the user
#
# It reports in lines of NAME=VALUE. The tool's exit codes are not documented, so
# error_code decides.
tab=$(printf '\t')
password='' current='' pending=''

# refuse is for what another try cannot cure.
refuse() {
	echo final=true
	fail "$@"
}

hsm() {
	reply=$(cloudhsm-cli "$@" 2>&1 </dev/null) || true
	compact=$(printf '%s' "$reply" | tr -d ' \t\r\n')
	case $compact in *'"error_code":0'[,}]*) return 0 ;; esac
	return 1
}

# Whatever is printed ends up in Systems Manager's history.
said() {
	for secret in "$password" "${current#*"$tab"}" "${pending#*"$tab"}"; do
		[ -z "$secret" ] || reply=${reply%%"$secret"*}
	done
	printf '%s' "$reply"
}

list_users() {
	for attempt in 1 2 3 4 5 6 7 8 9 10; do
		[ "$attempt" = 1 ] || sleep 5
		if hsm user list; then
			users=$compact
			return
		fi
	done
	fail "cloudhsm-cli could not list the users at $hsm_address: $(said)"
}

# field USER NAME prints nothing for a user that no HSM has.
field() {
	case $users in *"\"username\":\"$1\""*) ;; *) return 0 ;; esac
	value=${users#*"\"username\":\"$1\""}
	value=${value%%\"username\"*}
	case $value in *"\"$2\":"*) ;; *) value="\"$2\":unknown" ;; esac
	value=${value#*"\"$2\":"}
	value=${value#\"}
	printf '%s' "${value%%[\",\}]*}"
}

report_user() {
	list_users
	role=$(field "$username" role) locked=$(field "$username" locked) coverage=$(field "$username" cluster-coverage)
	printf 'role=%s\nlocked=%s\ncoverage=%s\n' "$role" "$locked" "$coverage"
}

# The sixth wrong login locks admin, and many resources share that count. So each try is
# noted here before it is made, and only a login that works clears the notes.
tries=$home/etc/muster-$cluster_id.tries
worked=$home/etc/muster-$cluster_id.worked
replaced=$home/etc/muster-$cluster_id.replaced

# try_login takes a version's id, a tab and its password.
try_login() {
	[ -n "$1" ] || return 1
	version=${1%%"$tab"*}
	touch "$tries" || fail "The instance could not write $tries."
	[ "$(grep -c '' "$tries")" -lt 3 ] && [ "$(grep -cxF -e "$version" "$tries")" -lt 2 ] || return 1
	echo "$version" >>"$tries" || fail "The instance could not write $tries."
	export CLOUDHSM_ROLE=admin CLOUDHSM_PIN="admin:${1#*"$tab"}"
	hsm key list --max-items 1 || return 1
	: >"$tries"
	echo "$version" >"$worked"
	echo "login=$version"
}

log_in() {
	[ "$(field admin locked)" = false ] || refuse "The user admin is locked. Another admin unlocks it with cloudhsm-cli user change-password."
	[ "$(field admin cluster-coverage)" = full ] || refuse "The user admin is not on every HSM."
	first=$current second=$pending reply='no login was tried, to keep admin from being locked'
	if [ "${pending%%"$tab"*}" = "${current%%"$tab"*}" ]; then
		second=
	elif [ -n "$pending" ] && [ "${pending%%"$tab"*}" = "$(cat "$worked" 2>/dev/null)" ]; then
		first=$pending second=$current
	fi
	try_login "$first" || try_login "$second" ||
		refuse "No stored password logs admin in ($(said)). Store the right one in $admin_secret. After three wrong logins, also log in once by hand and remove $tries from the instance."
}

change_user() {
	hsm user "$@" --username "$username" || fail "cloudhsm-cli user $1 failed for $username: $(said)"
}

# A rotation's password goes from pending to current, so read in that order, one of the two has it.
# Reads that show only the password which this instance has replaced are stale.
read_admin() {
	for round in 1 2 3 4 5 6; do
		[ "$round" = 1 ] || sleep 5
		pending=$(read_secret "$admin_secret" --version-stage AWSPENDING --query '[VersionId,SecretString]' 2>/dev/null) || pending=
		current=$(await_secret "$admin_secret" --query '[VersionId,SecretString]')
		if [ -n "$pending" ] || [ "${current%%"$tab"*}" != "$(cat "$replaced" 2>/dev/null)" ]; then return; fi
	done
	fail "$admin_secret still gives the password that admin had before. If that is right, store it as a new version."
}

[ "$task" = check ] || read_admin
if [ "$task" = set ]; then
	# A script that comes late finds that its version has lost the label, and sets no old password.
	password=$(await_secret "$user_secret" --version-stage "$user_stage" ${user_version:+--version-id "$user_version"} --query SecretString)
	[ "$username" != admin ] || pending=$user_version$tab$password
fi
connect
report_user

case $task in
login) log_in ;;
set)
	[ -z "$role" ] || [ "$role" = "$user_role" ] || refuse "The user $username has the role $role, not $user_role."
	log_in
	[ "$coverage" = full ] || change_user create --role "$user_role" --password "$password"
	if [ "$username" = admin ]; then
		if [ "$version" != "$user_version" ]; then
			change_user change-password --role admin --password "$password"
			echo "$version" >"$replaced"
			try_login "$pending" || fail "The new password of admin does not log in: $(said)"
		fi
	elif [ -n "$role" ] && { [ -n "$change" ] || [ "$locked" != false ]; }; then
		change_user change-password --role "$user_role" --password "$password"
	fi
	report_user
	[ "$coverage" = full ] || fail "The user $username did not reach every HSM."
	;;
delete)
	if [ -n "$role" ]; then
		[ "$role" = "$user_role" ] || refuse "The user $username has the role $role, not $user_role."
		log_in
		change_user delete --role "$user_role"
		report_user
		[ -z "$role" ] || fail "The user $username is still on some HSMs."
	fi
	;;
esac
echo done=true
