#!/bin/sh
echo "$TIGON_JOB $TIGON_USER $(cat)" >>/var/log/tigon-audit/alerts
