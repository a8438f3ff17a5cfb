#!/bin/sh
# Create the inbox and the secrets that compose.yaml mounts. Existing secrets are kept.
set -eu
cd "$(dirname "$0")"
# The containers' users must be able to read the files, so it is their folder that keeps others out.
umask 022
mkdir -p inbox secrets
chmod 700 secrets

random() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }
create() { [ -e "secrets/$1" ] || printf '%s' "$2" >"secrets/$1"; }

create postgres_password "$(random)"
create database_url "postgresql://pcl:$(cat secrets/postgres_password)@postgres/pcl"
create prefect_auth "pcl:$(random)"
create alerts_webhook ""
