"""Handles `runtime/*`."""

import asyncio

from waypost_protocol.contracts import Contract
from waypost_protocol.facts import Fact
from waypost_protocol.methods import runtime as methods
from waypost_protocol.methods.session import GetParams
from waypost_protocol.sessions import Effect, Session
from waypost_server.rpc.dispatch import Caller, handles


@handles(methods.ADD_CONTRACT)
async def add_contract(caller: Caller, params: methods.AddContractParams) -> Contract:
    return await asyncio.shield(caller.services.session_configs.add(params.cwd, params.contract))


@handles(methods.REMOVE_CONTRACT)
async def remove_contract(caller: Caller, params: methods.RemoveContractParams) -> Contract:
    configs = caller.services.session_configs
    return await asyncio.shield(configs.remove(params.cwd, params.contract_id))


@handles(methods.LIST_CONTRACTS)
async def list_contracts(caller: Caller, params: methods.ProjectParams) -> methods.ContractList:
    rules = await caller.services.session_configs.at(params.cwd, afresh=True)
    return methods.ContractList(
        contracts=[t.contract for t in rules.compiled], warning=rules.warning
    )


@handles(methods.SET_FACT)
async def set_fact(caller: Caller, params: methods.SetFactParams) -> Fact:
    queries = caller.services.session_queries
    return await asyncio.shield(queries.set_fact(params, caller.role, caller.env))


@handles(methods.LIST_FACTS)
async def list_facts(caller: Caller, params: GetParams) -> methods.FactList:
    queries = caller.services.session_queries
    return methods.FactList(facts=await queries.facts(await queries.resolve(params)))


@handles(methods.GET_PROGRESS)
async def get_progress(caller: Caller, params: GetParams) -> methods.ProgressReport:
    queries = caller.services.session_queries
    return await queries.progress(await queries.resolve(params))


@handles(methods.SETTLE)
async def settle(caller: Caller, params: methods.SettleParams) -> Effect:
    queries = caller.services.session_queries
    return await asyncio.shield(queries.settle(params, caller.role, caller.env))


@handles(methods.SET_MODE)
async def set_mode(caller: Caller, params: methods.SetModeParams) -> Session:
    return await asyncio.shield(caller.services.session_queries.set_mode(params, caller.role))


@handles(methods.WAIT)
async def wait(caller: Caller, params: methods.WaitParams) -> methods.Waited:
    return await caller.services.session_queries.wait(params, for_all=False)


@handles(methods.WAIT_ALL)
async def wait_all(caller: Caller, params: methods.WaitParams) -> methods.Waited:
    return await caller.services.session_queries.wait(params, for_all=True)
