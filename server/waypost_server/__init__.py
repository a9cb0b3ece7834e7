"""The Waypost daemon. Nothing here is a public interface: the protocol is."""
