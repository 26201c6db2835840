"""gRPC calls and servers, with deadlines and typed errors."""
