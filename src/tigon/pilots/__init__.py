"""Lending idle nodes to an outside HTCondor pool."""
