#include "rendezvous.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <random>
#include <stdexcept>

#include "loopback.hpp"

namespace simgpu {
namespace {

int root_listener = -1;

void send_words(int socket, const Words& words) {
    const std::size_t count = words.size();
    send_bytes(socket, &count, sizeof count);
    send_bytes(socket, words.data(), count * sizeof(words[0]));
}

Words receive_words(int socket) {
    std::size_t count = 0;
    receive_bytes(socket, &count, sizeof count);
    Words words(count);
    receive_bytes(socket, words.data(), count * sizeof(words[0]));
    return words;
}

}  // namespace

Ticket new_ticket(int port) {
    return {port, std::random_device()()};
}

int open_root(int port) {
    root_listener = listen_on_loopback(port);
    return ntohs(address_of(root_listener).sin_port);
}

Rendezvous::Rendezvous(Ticket ticket, int first_rank, int own_ranks, int ranks) : own_ranks_(own_ranks) {
    if (first_rank != 0) {
        root_ = connect_on_loopback(ticket.port);
        send_words(root_,
                   {ticket.magic, static_cast<std::uint32_t>(first_rank), static_cast<std::uint32_t>(own_ranks)});
        receive_words(root_);
        return;
    }
    for (int arrived = own_ranks; arrived < ranks;) {
        const int other = accept(root_listener, nullptr, nullptr);
        const Words hello = receive_words(other);
        if (hello.at(0) != ticket.magic) {
            close(other);
            continue;
        }
        if (!sockets_.emplace(hello.at(1), other).second) throw std::runtime_error("a rank came twice");
        arrived += static_cast<int>(hello.at(2));
    }
    for (const auto& [rank, socket] : sockets_) send_words(socket, {rank});
}

std::vector<Words> Rendezvous::share(const Words& own) const {
    std::vector<Words> all{own};
    if (root_ >= 0) {
        send_words(root_, own);
        all.resize(receive_words(root_).at(0));
        for (Words& words : all) words = receive_words(root_);
        return all;
    }
    for (const auto& [rank, socket] : sockets_) all.push_back(receive_words(socket));
    for (const auto& [rank, socket] : sockets_) {
        send_words(socket, {static_cast<std::uint32_t>(all.size())});
        for (const Words& words : all) send_words(socket, words);
    }
    return all;
}

}  // namespace simgpu
