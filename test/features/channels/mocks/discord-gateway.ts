const OP = {
  dispatch: 0,
  heartbeat: 1,
  identify: 2,
  resume: 6,
  reconnect: 7,
  invalidSession: 9,
  hello: 10,
  heartbeatAck: 11,
};
const INTENT = { guildMessages: 1 << 9, directMessages: 1 << 12, messageContent: 1 << 15 };

/** Discord's gateway. It keeps a session's events for a resume, and loses those that come while there is none. */
export function discordGateway(world, { token, user }) {
  const settings = { allowsMessageContent: true, acceptsToken: true };
  const greetings = [];
  let session;
  let socket;

  const send = (to, payload) => to?.send(JSON.stringify({ s: null, t: null, ...payload }));

  function dispatch(type, data) {
    if (!session) return;
    const event = { op: OP.dispatch, t: type, s: session.events.length + 1, d: data };
    session.events.push(event);
    send(socket, event);
  }

  function identify(opened, { intents }) {
    if (intents & INTENT.messageContent && !settings.allowsMessageContent) return opened.close(4014);
    greetings.push("identify");
    session = { id: `session-${greetings.length}`, intents, events: [] };
    socket = opened;
    dispatch("READY", {
      v: 10,
      user,
      guilds: [],
      session_id: session.id,
      resume_gateway_url: `ws://${world.host}/resume`,
    });
  }

  function resume(opened, { session_id, seq }, url) {
    if (session?.id !== session_id || url.pathname !== "/resume")
      return send(opened, { op: OP.invalidSession, d: false });
    if (seq > session.events.length) return opened.close(4007);
    greetings.push("resume");
    socket = opened;
    for (const event of session.events.slice(seq)) if (event.t !== "RESUMED") send(socket, event);
    dispatch("RESUMED", {});
  }

  function accept(opened, url) {
    if (url.searchParams.get("v") !== "10") return opened.close(4012);
    opened.on("message", (data) => {
      const { op, d } = JSON.parse(data);
      if (op === OP.heartbeat) return send(opened, { op: OP.heartbeatAck });
      if (op !== OP.identify && op !== OP.resume) return opened.close(4001);
      if (socket === opened) return opened.close(4005);
      if (d.token !== token || !settings.acceptsToken) return opened.close(4004);
      return op === OP.identify ? identify(opened, d) : resume(opened, d, url);
    });
    opened.on("close", (code) => {
      if (socket !== opened) return;
      socket = undefined;
      if (code === 1000 || code === 1001) session = undefined;
    });
    send(opened, { op: OP.hello, d: { heartbeat_interval: 41_250 } });
  }

  return {
    accept,
    dispatch,
    settings,
    greetings,
    isConnected: () => socket !== undefined,
    /** As far as the session's intents let it see one. */
    dispatchMessage(message) {
      const intents = session?.intents ?? 0;
      if (!(intents & (message.guild_id ? INTENT.guildMessages : INTENT.directMessages))) return;
      const isReadable = intents & INTENT.messageContent || !message.guild_id || message.content.includes(user.id);
      dispatch("MESSAGE_CREATE", isReadable ? message : { ...message, content: "", attachments: [] });
    },
    drop: () => {
      socket?.terminate();
      socket = undefined;
    },
    askToReconnect: () => {
      send(socket, { op: OP.reconnect, d: null });
      socket = undefined;
    },
    expireSession: () => void (session = undefined),
  };
}
