# Cloud nodes on the lab's own cloud, with faults injected.
{}
