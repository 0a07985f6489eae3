# Comms. R code reaches them through IRkernel::comm_manager(), so once that package is loaded it
# gets a manager that speaks through the gateway. Until then there are no targets.

comms <- new.env()

adopt_comm_manager <- function(...) {
  package <- asNamespace("IRkernel")
  comms$manager <- package$CommManager$new(send_response = publish_comm)
  assign("comm_manager", comms$manager, package$runtime_env)
}

publish_comm <- function(msg_type, parent, socket, content) {
  publish(msg_type, list(
    comm_id = content$comm_id, target_name = content$target_name,
    data = if (length(content$data) > 0L) as_json(content$data) else empty_object
  ))
}

comm_info <- function(target_name) {
  wanted <- function(comm) is.null(target_name) || comm$target_name == target_name
  open <- Filter(wanted, comms$manager$commid_to_comm)
  described <- lapply(open, function(comm) list(target_name = comm$target_name))
  list(comms = if (length(open) > 0L) described else empty_object)
}

receive_comm <- function(msg_type, text) {
  need_jsonlite()
  content <- jsonlite::parse_json(text, simplifyVector = TRUE)
  if (is.null(comms$manager)) {
    if (msg_type == "comm_open") publish_comm("comm_close", content = content["comm_id"])
    return()
  }
  receiver <- do.call(`$`, list(comms$manager, paste0("on_", msg_type)))
  bracket(NULL, receiver(list(content = content)), finish_output())
}
