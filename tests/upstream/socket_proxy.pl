#!/bin/perl
# Stands in for the proxy mode of hostpathplugin: --endpoint=PATH --proxy-endpoint=tcp://:PORT
#
# It listens on both. e2e.test, which holds the DRA driver, connects to the port ahead of need, and each client of the
# Unix socket is joined to one of those connections. The image has Perl's binary and no module, hence Linux's numbers.
my ($AF_UNIX, $AF_INET, $SOCK_STREAM, $SOL_SOCKET, $SO_REUSEADDR) = (1, 2, 1, 1, 2);
my ($path) = map { /^--endpoint=(.+)/ } @ARGV or die "--endpoint=PATH is missing\n";
my ($port) = map { m{^--proxy-endpoint=tcp://:(\d+)$} } @ARGV or die "--proxy-endpoint=tcp://:PORT is missing\n";
$SIG{PIPE} = 'IGNORE';

sub listener {
    my ($family, $address) = @_;
    my $socket;
    socket($socket, $family, $SOCK_STREAM, 0)
        && setsockopt($socket, $SOL_SOCKET, $SO_REUSEADDR, 1)
        && bind($socket, pack('S', $family) . $address)
        && listen($socket, 64)
        or die "cannot listen for @ARGV: $!\n";
    return $socket;
}

my $for_driver = listener($AF_INET, pack('n x12', $port));
unlink $path;
my $for_node = listener($AF_UNIX, pack('Z*', $path));

my $unpaired;    # A client of the Unix socket that has no connection to the driver yet.
my %routes;      # By the file number of a connection: itself and its other end.
while (1) {
    my $listener = $unpaired ? $for_driver : $for_node;
    my $ready = '';
    vec($ready, $_, 1) = 1 for fileno $listener, keys %routes;
    select($ready, undef, undef, undef) > 0 or next;
    for my $number (grep { vec($ready, $_, 1) } keys %routes) {
        my ($from, $to) = @{ $routes{$number} or next };
        my $data;
        next if sysread($from, $data, 65536) && syswrite($to, $data);
        delete @routes{ $number, fileno $to };
        close $_ for $from, $to;
    }
    vec($ready, fileno $listener, 1) && accept(my $new, $listener) or next;
    @routes{ fileno $new, fileno $unpaired } = ([$new, $unpaired], [$unpaired, $new]) if $unpaired;
    $unpaired = $unpaired ? undef : $new;
}
