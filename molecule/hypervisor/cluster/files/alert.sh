#!/bin/sh
printf '%s\n' "$TIGON_JOB $TIGON_USER $(cat)" >>/var/log/tigon-audit/alerts
