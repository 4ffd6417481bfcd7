#!/bin/sh
echo "export SITE_GREETING=hello $(id -un)"
