"""Urgent jobs: what each policy would cost, and the service that carries one out."""
