"""Every kind of cloud behind one small protocol. This runs on the controller too."""
