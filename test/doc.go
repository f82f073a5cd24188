// Package test checks Warren from the outside, through AMQP clients on real sockets.
//
// Each test starts a broker of its own. When WARREN_TEST_AMQP_URL is set, the tests use the broker at that URL
// instead. Pointing it at RabbitMQ 4.2, with the consistent-hash plugin enabled, shows that an expectation is right:
//
//	WARREN_TEST_AMQP_URL=amqp://guest:guest@127.0.0.1:5672/ go test ./test
//
// That run skips the tests that call warrenOnly, which marks each place where Warren differs on purpose.
//
// When WARREN_TEST_CLUSTER is set, each broker is a cluster of three nodes, and a test's connections go to each in
// turn. That run skips the tests that call singleOnly:
//
//	WARREN_TEST_CLUSTER=1 go test ./test
//
// A test that involves time asserts only that something happens, and that it does not happen early. A slow machine
// therefore makes the suite slower and does not make it fail.
package test
