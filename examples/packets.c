/* The twin of packets.py, with the same checks, for a little-endian machine. */

#include <arpa/inet.h>
#include <stdint.h>

enum { ICMP = 1, TCP = 6, UDP = 17 };

#pragma pack(push, 1)
typedef struct {
    uint8_t words : 4, version : 4, congestion : 2, service : 6;
    uint16_t length, identity, flags_and_fragment;
    uint8_t hops, protocol;
    uint16_t checksum;
    uint32_t source, destination;
} Ip;

typedef struct {
    uint16_t source, destination;
    uint32_t sequence, acknowledged;
    uint8_t : 4, words : 4, fin : 1, syn : 1, reset : 1, push : 1, ack : 1;
    uint16_t window;
} Tcp;

typedef union {
    Tcp tcp;
    struct { uint16_t source, destination, length; } udp;
    struct { uint8_t kind, code; } icmp;
} Transport;

typedef union {
    Ip ip;
    uint16_t halves[10];
} Headers;
#pragma pack(pop)

typedef struct {
    int64_t packets, damaged, fragments, payload, opened, lookups, pings;
} Summary;

static int is_sound(const Headers *header) {
    uint32_t total = 0;
    for (int at = 0; at < 10; at++) total += header->halves[at];
    total = (total & 0xFFFF) + (total >> 16);
    return total == 0xFFFF && header->ip.version == 4;
}

/* Returns 1 if the capture is malformed. */
int summarise(const uint8_t *capture, int64_t size, Summary *out) {
    Summary sum = {0};
    for (int64_t at = 0; at < size;) {
        if (size - at < (int64_t)sizeof(Headers)) return 1;
        const Headers *header = (const Headers *)(capture + at);
        const Ip *ip = &header->ip;
        int64_t length = ntohs(ip->length);
        if (length < (int64_t)sizeof(Ip)) return 1;
        sum.packets++;
        if (!is_sound(header)) {
            sum.damaged++;
        } else if (ntohs(ip->flags_and_fragment) & 0x1FFF) {
            sum.fragments++;
        } else {
            int64_t start = at + 4 * ip->words;
            if (size - start < (int64_t)sizeof(Transport)) return 1;
            const Transport *inner = (const Transport *)(capture + start);
            if (ip->protocol == TCP) {
                sum.payload += length - 4 * (ip->words + inner->tcp.words);
                sum.opened += inner->tcp.syn & ~inner->tcp.ack;
            } else if (ip->protocol == UDP) {
                sum.payload += ntohs(inner->udp.length) - 8;
                sum.lookups += ntohs(inner->udp.destination) == 53;
            } else if (ip->protocol == ICMP) {
                sum.pings += inner->icmp.kind == 8;
            }
        }
        at += length;
    }
    *out = sum;
    return 0;
}
