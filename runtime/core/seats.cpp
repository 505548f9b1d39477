#include "core/seats.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "text/units.hpp"

namespace spillway::core {

void Seats::begin(Route& route, Now now) {
  const auto& seats = route.progress().seats;
  const auto has_no_seat = [&](std::uint32_t slot) {
    return std::none_of(seats.begin(), seats.end(), [&](auto& seat) { return seat.has(slot); });
  };
  orphan(route, has_no_seat, "an earlier owner", now);
  if (!route.progress().deliveries.empty()) route.edit_progress().deliveries.clear();
  for (const Seat& seat : seats) open(route, seat);
}

void Seats::hear(Route& route, const Bulletin& bulletin, Now now) {
  if (bulletin.number == 1 && !roster_.has_ended(bulletin.session)) admit(route, bulletin, now);
  for (Seat& seat : route.edit_seats()) {
    if (seat.session != bulletin.session || seat.station != bulletin.station ||
        seat.heard + 1 != bulletin.number) {
      continue;
    }
    ++seat.heard;
    for (const Report& report : bulletin.reports) {
      route.hear(report, seat.first_slot + report.slot, now);
    }
    open_[seat.first_slot] = bulletin.open;
    open(route, seat);
  }
}

void Seats::open(Route& route, const Seat& seat) {
  for (std::uint32_t rank = 0; rank < seat.slots; ++rank) {
    route.set_slot(seat.first_slot + rank, false);
  }
  for (const auto rank : open_[seat.first_slot]) route.set_slot(seat.first_slot + rank, true, rank);
}

void Seats::admit(Route& route, const Bulletin& first, Now now) {
  const auto is_same_node = [&](const Seat& seat) { return seat.session == first.session; };
  auto& seats = route.edit_seats();
  const auto earlier = std::find_if(seats.begin(), seats.end(), is_same_node);
  if (earlier != seats.end() && earlier->station >= first.station) return;
  unseat(route, is_same_node, now);

  std::uint32_t free = 0;
  auto place = seats.begin();
  for (; place != seats.end() && place->first_slot < free + first.slots; ++place) {
    free = place->first_slot + place->slots;
  }
  seats.insert(place, {first.node, first.session, first.station, free, first.slots});
}

void Seats::check(Route& route, const Roster& roster, Now now) {
  roster_ = roster;
  unseat(
      route, [&](const Seat& seat) { return roster.has_ended(seat.session); }, now);
}

void Seats::unseat(Route& route, const std::function<bool(const Seat&)>& is_gone, Now now) {
  const auto& seats = route.progress().seats;
  if (std::none_of(seats.begin(), seats.end(), is_gone)) return;
  for (const Seat& seat : seats) {
    if (!is_gone(seat)) continue;
    orphan(
        route, [&](std::uint32_t slot) { return seat.has(slot); }, "node " + seat.node, now);
    open_[seat.first_slot].clear();
    open(route, seat);
  }
  std::erase_if(route.edit_seats(), is_gone);
}

void Seats::orphan(Route& route, const std::function<bool(std::uint32_t)>& is_lost,
                   const std::string& left_by, Now now) const {
  const auto count = route.orphan_claims(is_lost, crash_, now);
  if (count == 0) return;
  route.notice("orphaned", fmt::format("{} left in flight by {} will run first",
                                       text::counted(count, "event"), left_by));
}

Dispatch Seats::take_share(const Seat& seat, Dispatch& all) {
  Dispatch share{.station = seat.station,
                 .heard = seat.heard,
                 .recall = all.recall,
                 .interrupt = all.interrupt,
                 .validity = all.validity,
                 .roll_call = all.roll_call};
  if (all.interrupt_slot && seat.has(*all.interrupt_slot)) {
    share.interrupt_slot = *all.interrupt_slot - seat.first_slot;
  }
  for (Assignment& assignment : all.assignments) {
    if (!seat.has(assignment.slot)) continue;
    share.assignments.push_back({assignment.slot - seat.first_slot, std::move(assignment.tasks),
                                 std::move(assignment.storage)});
  }
  return share;
}

}  // namespace spillway::core
